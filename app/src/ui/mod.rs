//! The small set of components that every page is built from.

mod amounts;
mod blocks;
mod fields;
mod icons;
mod navigation;
mod requests;
pub mod words;

pub use amounts::{amount_text, read_amount, read_optional_amount};
pub use blocks::{
    Badge, Card, Empty, Fact, Heading, Item, LinkButton, LinkRow, Notice, Rows, Section, Snippet, Tone,
};
pub use fields::{Choice, Group, TextField, scope_fields};
pub use icons::{Glyph, Icon};
pub use navigation::{TabBar, TopBar};
pub use requests::{headline, request_row, status_badge};
