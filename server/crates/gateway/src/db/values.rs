//! How our types are stored: as integers, text or bytes.

use purser_domain::{
    B256,
    address::Address,
    ids::{
        AgentId, ClientId, ConnectionId, DeviceId, EventId, HolderId, KeyId, LeaseId, MerchantId, PassId,
        RequestId, SaleId, SessionId, WalletId,
    },
    money::{Currency, Micros, Units},
    network::{NetworkId, Realm},
    time::Timestamp,
};
use serde::de::{DeserializeOwned, IntoDeserializer, value::StringDeserializer};
use sqlx::{Row as _, ValueRef, postgres::PgRow, sqlite::SqliteRow};

use crate::{Error, Result};

/// A null keeps its type, because PostgreSQL prepares a statement for the types of its first use.
#[derive(Clone)]
pub(crate) enum Param {
    Integer(Option<i64>),
    Text(Option<String>),
    Bytes(Option<Vec<u8>>),
}

impl Param {
    pub(super) fn null(&self) -> Self {
        match self {
            Self::Integer(_) => Self::Integer(None),
            Self::Text(_) => Self::Text(None),
            Self::Bytes(_) => Self::Bytes(None),
        }
    }
}

macro_rules! param {
    ($($type:ty => $variant:ident($store:expr);)+) => {$(
        impl From<Option<$type>> for Param {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map($store))
            }
        }

        impl From<$type> for Param {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }
    )+};
}

param! {
    i64 => Integer(|value| value);
    u64 => Integer(|value| i64::try_from(value).unwrap_or(i64::MAX));
    bool => Integer(i64::from);
    MerchantId => Integer(|id| id.0.into());
    Timestamp => Integer(Timestamp::millis);
    Micros => Integer(Micros::millionths);
    String => Text(|value| value);
    &str => Text(str::to_owned);
    Units => Text(|value| value.to_string());
    Address => Text(|value| value.to_string());
    Realm => Text(|value| value.as_str().to_owned());
    Currency => Text(|value| value.code().to_owned());
    Vec<u8> => Bytes(|value| value);
    B256 => Bytes(|value| value.to_vec());
}

pub(crate) enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

pub(crate) trait Column: Sized {
    fn read(row: &Row, index: usize) -> Result<Self>;
}

/// A column of JSON text.
pub(crate) struct Json<T>(pub T);

macro_rules! native_column {
    ($($type:ty),+) => {$(
        impl Column for $type {
            fn read(row: &Row, index: usize) -> Result<Self> {
                Ok(match row {
                    Row::Sqlite(row) => row.try_get(index)?,
                    Row::Postgres(row) => row.try_get(index)?,
                })
            }
        }
    )+};
}

macro_rules! column {
    ($($type:ty => $stored:ty, $convert:expr;)+) => {$(
        impl Column for $type {
            fn read(row: &Row, index: usize) -> Result<Self> {
                <$stored>::read(row, index).and_then($convert)
            }
        }
    )+};
}

macro_rules! identifier {
    ($($type:ty),+) => {$(
        param! { &$type => Text(|id| id.as_str().to_owned()); }
        column! { $type => String, |text| Ok(text.as_str().into()); }
    )+};
}

native_column!(i64, String, Vec<u8>);
identifier!(
    AgentId,
    ClientId,
    ConnectionId,
    DeviceId,
    EventId,
    HolderId,
    KeyId,
    LeaseId,
    NetworkId,
    PassId,
    RequestId,
    SaleId,
    SessionId,
    WalletId
);

column! {
    u64 => i64, |value| value.try_into().map_err(Error::internal);
    bool => i64, |value| Ok(value != 0);
    MerchantId => i64, |value| value.try_into().map(MerchantId).map_err(Error::internal);
    Timestamp => i64, |value| Ok(Timestamp::from_millis(value));
    Micros => i64, |value| Ok(Micros::new(value)?);
    Units => String, from_text;
    Address => String, from_text;
    url::Url => String, from_text;
    Realm => String, from_text;
    Currency => String, from_text;
    B256 => Vec<u8>, |bytes| B256::try_from(bytes.as_slice()).map_err(Error::internal);
}

fn from_text<T: DeserializeOwned>(text: String) -> Result<T> {
    let text: StringDeserializer<serde_json::Error> = text.into_deserializer();
    Ok(T::deserialize(text)?)
}

impl<T: DeserializeOwned> Column for Json<T> {
    fn read(row: &Row, index: usize) -> Result<Self> {
        Ok(Self(serde_json::from_str(&String::read(row, index)?)?))
    }
}

impl<T: Column> Column for Option<T> {
    fn read(row: &Row, index: usize) -> Result<Self> {
        let is_null = match row {
            Row::Sqlite(row) => row.try_get_raw(index)?.is_null(),
            Row::Postgres(row) => row.try_get_raw(index)?.is_null(),
        };
        if is_null { Ok(None) } else { T::read(row, index).map(Some) }
    }
}

/// One column, or a tuple of them in the order selected.
pub(crate) trait FromRow: Sized {
    fn from_row(row: &Row) -> Result<Self>;
}

impl<T: Column> FromRow for T {
    fn from_row(row: &Row) -> Result<Self> {
        T::read(row, 0)
    }
}

macro_rules! tuple {
    ($($type:ident $index:tt),+) => {
        impl<$($type: Column),+> FromRow for ($($type,)+) {
            fn from_row(row: &Row) -> Result<Self> {
                Ok(($($type::read(row, $index)?,)+))
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10, L 11);
