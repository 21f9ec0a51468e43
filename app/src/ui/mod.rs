//! The small set of components that every page is built from.

mod amounts;
mod blocks;
mod chart;
mod fields;
mod icons;
mod navigation;
mod requests;
pub mod words;

pub use amounts::{amount_text, read_amount, read_optional_amount, read_units};
pub use blocks::{
    Badge, Card, Empty, Fact, Figure, Fold, Heading, Item, LinkButton, LinkRow, Notice, Rows, Section,
    Snippet, Tone,
};
pub use chart::{Bar, Chart, Meter, limit_meter};
pub use fields::{
    Choice, Group, Select, TextField, last_day_text, network_choice, read_day, read_last_day, scope_fields,
};
pub use icons::{Glyph, Icon};
pub use navigation::{Segments, TabBar, TopBar};
pub use requests::{
    asker, burst_total, payee_name, remedy_title, request_row, status_badge, transaction_fact,
};
