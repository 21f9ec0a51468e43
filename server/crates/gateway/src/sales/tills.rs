//! Merchants' sales under their locks. The ledger changes them here in the same commit as the payer's request,
//! and caps, takings, events and webhook jobs are all derived from how a sale changed.

use std::collections::{BTreeMap, BTreeSet};

use http::StatusCode;
use purser_domain::{
    B256,
    ids::{EventId, HolderId, MerchantId, SaleId},
    money::Units,
    request::Request,
    sale::{Cancellation, Decline, Payment, Sale, SaleState},
    terms::Purpose,
    time::Timestamp,
};

use super::{Replay, read::takings_scope, wire};
use crate::{
    Error, Result,
    db::{Json, Table, Tx, params, sql},
    gateway::Core,
    jobs::{Schedule, Task},
    merchants::{Merchant, Terminal, terminals},
    tallies, wakeups,
};

const MAX_REFUNDS: usize = 50;

static SALES: Table<4> = Table {
    insert: "INSERT INTO sales (id, merchant_id, is_reported, document)",
    on_conflict: "ON CONFLICT (id) DO UPDATE SET document = excluded.document",
};
static REPLAYS: Table<3> =
    Table { insert: "INSERT INTO replays (id, call_hash, object_id)", on_conflict: "" };
static EVENTS: Table<9> = Table {
    insert: "INSERT INTO events (id, merchant_id, sale_id, kind, payload, tries, failures, next_try_at, created_at)",
    on_conflict: "",
};

/// What a merchant's call is doing, for the checks that must be made under its lock.
#[derive(Clone)]
pub(crate) enum Errand {
    Confirm(Replay),
    Refund(Replay),
}

impl Errand {
    pub fn replay(&self) -> &Replay {
        let (Self::Confirm(replay) | Self::Refund(replay)) = self;
        replay
    }
}

#[derive(Default)]
pub(crate) struct Wanted<'a> {
    pub sales: BTreeSet<(MerchantId, SaleId)>,
    /// Terminals are loaded only along with these.
    pub replays: Vec<&'a Replay>,
}

#[derive(Default)]
pub(crate) struct Tills {
    now: Timestamp,
    merchants: BTreeMap<MerchantId, Merchant>,
    sales: BTreeMap<SaleId, Sale>,
    /// By tally scope, with what each has taken in 24 hours.
    terminals: BTreeMap<String, (Terminal, Units)>,
    replays: BTreeMap<String, (B256, String)>,
    new_replays: Vec<String>,
    changed: BTreeSet<SaleId>,
    events: Vec<(&'static str, Sale)>,
    tallies: tallies::Changes,
}

fn terminal_scope(sale: &Sale) -> Option<String> {
    Some(terminals::scope(sale.merchant, sale.terminal.as_ref()?))
}

pub(super) fn unexpected_state(sale: &Sale, action: &str) -> Error {
    let message =
        format!("This payment intent is {}, so it cannot be {action}.", wire::Status::of(sale).name());
    Error::coded(StatusCode::CONFLICT, "payment_intent_unexpected_state", message)
}

pub(super) fn terminal_inactive() -> Error {
    Error::coded(StatusCode::CONFLICT, "terminal_inactive", "That terminal has been deactivated.")
}

impl Tills {
    pub async fn lock(tx: &mut Tx, wanted: Wanted<'_>, now: Timestamp) -> Result<Self> {
        let mut tills = Self { now, ..Self::default() };
        if wanted.sales.is_empty() {
            return Ok(tills);
        }
        for id in wanted.sales.iter().map(|(merchant, _)| *merchant).collect::<BTreeSet<_>>() {
            tills.merchants.insert(id, Merchant::lock(tx, id).await?);
        }
        let query =
            sql!("SELECT document FROM sales WHERE id IN (..)").list(wanted.sales.iter().map(|(_, id)| id));
        tills.sales = query
            .all(&mut *tx)
            .await?
            .into_iter()
            .map(|Json::<Sale>(sale)| (sale.id.clone(), sale))
            .collect();
        if wanted.replays.is_empty() {
            return Ok(tills);
        }
        let query = sql!("SELECT id, call_hash, object_id FROM replays WHERE id IN (..)")
            .list(wanted.replays.iter().map(|replay| replay.id.as_str()));
        tills.replays = query
            .all(&mut *tx)
            .await?
            .into_iter()
            .map(|(id, call_hash, object)| (id, (call_hash, object)))
            .collect();
        let used: BTreeSet<_> = tills.sales.values().filter_map(terminal_scope).collect();
        for merchant in tills.merchants.keys().copied().filter(|_| !used.is_empty()) {
            for terminal in terminals::all_of(&mut *tx, merchant).await? {
                let scope = terminals::scope(merchant, &terminal.id);
                let is_capped = used.contains(&scope) && terminal.daily_cap.is_some();
                let taken = if is_capped {
                    terminals::taken_today(&mut *tx, merchant, &terminal.id, now).await?
                } else {
                    Units::ZERO
                };
                tills.terminals.insert(scope, (terminal, taken));
            }
        }
        Ok(tills)
    }

    pub fn sale(&self, id: &SaleId) -> Result<Sale> {
        self.sales.get(id).cloned().ok_or_else(|| Error::internal("a sale was not loaded"))
    }

    pub fn earlier(&self, replay: &Replay) -> Result<Option<String>> {
        replay.answer(self.replays.get(&replay.id))
    }

    pub fn remember(&mut self, replay: &Replay, object: &str) {
        self.replays.insert(replay.id.clone(), (replay.call_hash, object.to_owned()));
        self.new_replays.push(replay.id.clone());
    }

    /// Whether the payer's ledger should now be asked. If not, the call was a replay, or the sale is declined.
    pub fn admit_confirm(&mut self, id: &SaleId, replay: &Replay, is_token_good: bool) -> Result<bool> {
        if self.earlier(replay)?.is_some() {
            return Ok(false);
        }
        let mut sale = self.sale(id)?;
        if sale.state != SaleState::Open || sale.terminal.is_none() {
            return Err(unexpected_state(&sale, "confirmed"));
        }
        self.merchants.get(&sale.merchant).map_or(Ok(()), Merchant::check_may_trade)?;
        let terminal = terminal_scope(&sale).and_then(|scope| self.terminals.get(&scope));
        let (terminal, taken) =
            terminal.filter(|(terminal, _)| terminal.is_active).ok_or_else(terminal_inactive)?;
        sale.decline(match terminal.daily_cap {
            _ if !is_token_good => Decline::CredentialInvalid,
            Some(cap) if sale.amount.units > cap.saturating_sub(*taken) => Decline::TerminalLimitExceeded,
            _ => return Ok(true),
        });
        self.remember(replay, id.as_str());
        self.put(sale);
        Ok(false)
    }

    /// As [`Self::admit_confirm`], for a refund of `units`.
    pub fn admit_refund(&self, id: &SaleId, replay: &Replay, units: Units) -> Result<bool> {
        if self.earlier(replay)?.is_some() {
            return Ok(false);
        }
        let sale = self.sale(id)?;
        if sale.refunds.iter().filter(|refund| refund.is_live()).count() >= MAX_REFUNDS {
            return Err(Error::coded(
                StatusCode::CONFLICT,
                "refund_unavailable",
                "A payment can have at most 50 refunds.",
            ));
        }
        super::refund::check_amount(&sale, units).map(|()| true)
    }

    /// `seen` is the request that the caller saw it waiting on, if any, and is closing in this commit.
    pub fn cancel(
        &mut self,
        id: &SaleId,
        reason: Option<Cancellation>,
        seen: Option<&Request>,
    ) -> Result<()> {
        let mut sale = self.sale(id)?;
        let is_unpaid = matches!(sale.state, SaleState::Open | SaleState::AwaitingPayer { .. });
        if !is_unpaid || sale.request().is_some_and(|(_, request)| Some(request) != seen.map(Request::id)) {
            return Err(unexpected_state(&sale, "canceled"));
        }
        sale.state = SaleState::Canceled { at: self.now, reason };
        self.put(sale);
        Ok(())
    }

    pub fn follow(&mut self, holder: &HolderId, request: &Request, is_new: bool) -> Result<()> {
        let (Some(reference), Some((transfer, _))) = (request.ask.purpose.sale(), request.payment()) else {
            return Ok(());
        };
        let (mut sale, own) = (self.sale(&reference.id)?, (holder.clone(), request.id().clone()));
        if matches!(request.ask.purpose, Purpose::Refund { .. }) {
            sale.follow_refund(request);
        } else if is_new || sale.request() == Some(&own) {
            sale.payment.get_or_insert(Payment {
                request: Some(own),
                payer: transfer.payer,
                payee: transfer.payee,
                at: self.now,
            });
            sale.follow(request, self.now);
        }
        self.put(sale);
        Ok(())
    }

    pub fn put(&mut self, after: Sale) {
        let before = self.sales.insert(after.id.clone(), after.clone());
        if before.as_ref() == Some(&after) {
            return;
        }
        for (sale, sign) in before.iter().map(|sale| (sale, -1)).chain([(&after, 1)]) {
            let amount = i64::try_from(sale.amount.units.0).unwrap_or(i64::MAX) * sign;
            if let Some((scope, at)) = terminal_scope(sale).zip(sale.counted_at()) {
                if let Some((_, taken)) = self.terminals.get_mut(&scope) {
                    *taken = Units(taken.0.saturating_add_signed(amount.into()));
                }
                self.tallies.add(scope, at, amount);
            }
            if let Some(at) = sale.taken_at() {
                self.tallies.add(
                    takings_scope(sale.merchant, &sale.amount.symbol),
                    at.start_of_day(),
                    amount,
                );
            }
        }
        self.changed.insert(after.id.clone());
        self.events.extend(after.event_since(before.as_ref()).map(|kind| (kind, after)));
    }

    /// Returns the topics to ring once the transaction has committed.
    pub async fn write(self, core: &Core, tx: &mut Tx) -> Result<Vec<String>> {
        let (mut sales, mut replays, mut events, mut jobs) =
            (SALES.rows(), REPLAYS.rows(), EVENTS.rows(), Schedule::default());
        let mut topics: Vec<_> = self.changed.iter().map(ToString::to_string).collect();
        for sale in self.changed.iter().filter_map(|id| self.sales.get(id)) {
            sales.push(params![&sale.id, sale.merchant, false, serde_json::to_string(sale)?]);
        }
        for (id, (call_hash, object)) in
            self.new_replays.iter().filter_map(|id| self.replays.get_key_value(id))
        {
            replays.push(params![id.as_str(), *call_hash, object.as_str()]);
        }
        for (kind, sale) in &self.events {
            let id = EventId::new(self.now, core.entropy.bytes());
            let due =
                self.merchants.get(&sale.merchant).filter(|merchant| merchant.has_webhook).map(|_| self.now);
            let payload = serde_json::to_string(&wire::Event::new(&id, kind, sale, self.now))?;
            events.push(params![&id, sale.merchant, &sale.id, *kind, payload, "[]", 0i64, due, self.now]);
            if let Some(due) = due {
                jobs.add(&Task::Webhook { event: id }, sale.merchant, due)?;
                topics.push(wakeups::JOBS.to_owned());
            }
        }
        sales.insert(tx).await?;
        replays.insert(tx).await?;
        events.insert(tx).await?;
        jobs.write(tx).await?;
        self.tallies.write(tx).await.map(|()| topics)
    }
}

/// One sale under its merchant's lock, for a change that involves no payer's ledger.
pub(super) struct Till {
    pub tx: Tx,
    pub tills: Tills,
}

impl Till {
    pub async fn lock(
        core: &Core,
        merchant: MerchantId,
        sale: &SaleId,
        replay: Option<&Replay>,
    ) -> Result<Self> {
        let mut tx = core.db.begin().await?;
        let wanted =
            Wanted { sales: [(merchant, sale.clone())].into(), replays: replay.into_iter().collect() };
        Ok(Self { tills: Tills::lock(&mut tx, wanted, core.now()).await?, tx })
    }

    pub async fn commit(mut self, core: &Core) -> Result<()> {
        let topics = self.tills.write(core, &mut self.tx).await?;
        self.tx.commit().await?;
        topics.iter().for_each(|topic| core.wakeups.ring(topic));
        Ok(())
    }
}
