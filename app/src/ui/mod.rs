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
    Badge, Card, Empty, Fact, Fold, Heading, Item, LinkButton, LinkRow, Notice, Rows, Section, Snippet, Tone,
};
pub use chart::{Bar, Chart};
pub use fields::{Choice, Group, TextField, last_day_text, network_choice, read_last_day, scope_fields};
pub use icons::{Glyph, Icon};
pub use navigation::{Segments, TabBar, TopBar};
pub use requests::{headline, request_row, status_badge, transaction_fact};
