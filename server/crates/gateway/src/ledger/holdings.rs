//! Stored holdings: what each wallet has promised and paid, in base units.

use std::collections::BTreeMap;

use purser_domain::{
    budget::Holding,
    ids::{HolderId, WalletId},
    network::NetworkId,
    terms::Transfer,
};

use crate::{
    Result,
    db::{Conn, Db, Table, sql},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct HoldingKey {
    pub wallet: WalletId,
    pub network: NetworkId,
    pub symbol: String,
}

impl HoldingKey {
    pub fn of(transfer: &Transfer, symbol: &str) -> Self {
        Self { wallet: transfer.wallet.clone(), network: transfer.network.clone(), symbol: symbol.to_owned() }
    }
}

pub(super) static HOLDINGS: Table<7> = Table {
    insert: "INSERT INTO holdings (holder_id, wallet_id, network, symbol, reserved, spent_ever, arriving)",
    on_conflict:
        "ON CONFLICT (holder_id, wallet_id, network, symbol) DO UPDATE SET reserved = excluded.reserved,
        spent_ever = excluded.spent_ever, arriving = excluded.arriving",
};

pub(crate) async fn load<'a>(
    conn: impl Into<Conn<'a>>,
    holder: &HolderId,
) -> Result<BTreeMap<HoldingKey, Holding>> {
    let query = sql!(
        "SELECT wallet_id, network, symbol, reserved, spent_ever, arriving FROM holdings WHERE holder_id = $1",
        holder
    );
    let entry = |(wallet, network, symbol, reserved, spent_ever, arriving)| {
        (HoldingKey { wallet, network, symbol }, Holding { reserved, spent_ever, arriving })
    };
    Ok(query.all(conn).await?.into_iter().map(entry).collect())
}

pub(crate) async fn get(db: &Db, holder: &HolderId, key: &HoldingKey) -> Result<Holding> {
    Ok(load(db, holder).await?.remove(key).unwrap_or_default())
}
