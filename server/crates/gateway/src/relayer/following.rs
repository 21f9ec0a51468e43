//! Keeps each of the relayer's transactions moving until its nonce is final, then counts what it really cost.

use std::time::Duration;

use purser_domain::{
    gas::{Fee, PLAIN_GAS},
    money::Micros,
};

use super::{
    Round,
    store::{self, Relay, Sending},
};
use crate::{Result, networks::WatchError, tallies};

const SLOW_AFTER: Duration = Duration::from_secs(30);

impl Round<'_> {
    pub(super) async fn follow(&self, sent: Vec<Relay>, chains_nonce: u64) -> Result<(), WatchError> {
        if sent.is_empty() {
            return Ok(());
        }
        let (final_count, now) =
            (self.sent_count(self.conditions.heads.finalized.number).await?, self.core.now());
        let mut changes = Vec::new();
        for mut relay in sent {
            let (Some(nonce), Some(mut sending)) =
                (relay.latest().map(|sent| sent.nonce), relay.sending.take())
            else {
                continue;
            };
            let (was_counted, counted_at) = sending.counted;
            let (statement, cost) = if nonce < final_count {
                match self.cost(&sending).await? {
                    Some(cost) => (relay.delete(), cost),
                    // Something else took the nonce. Queueing again is safe: an authorization works once.
                    None => (relay.update(now)?, Micros::ZERO),
                }
            } else {
                if nonce >= chains_nonce {
                    self.outbid(&mut sending)?;
                }
                let cost = sending.counted.0;
                relay.sending = Some(sending);
                (relay.update(now)?, cost)
            };
            let outgoing = relay.latest().filter(|_| nonce >= chains_nonce).cloned();
            let extra =
                (relay.sponsor.scope(self.network), counted_at, cost.millionths() - was_counted.millionths());
            changes.push((statement, extra, outgoing));
        }

        let mut tx = store::lock(&self.core.db, &self.network.id).await?;
        let (mut spending, mut outgoing) = (tallies::Changes::default(), Vec::new());
        for (statement, (scope, at, extra), sent) in changes {
            if statement.execute(&mut tx).await? > 0 {
                spending.add(scope, at, extra);
                outgoing.extend(sent);
            }
        }
        spending.write(&mut tx).await?;
        tx.commit().await?;
        self.broadcast(outgoing).await
    }

    /// One slow transaction holds up every later one, so it is bid up with the market, whatever its budget.
    /// Once its authorization has expired, an empty one is cheaper than a revert.
    fn outbid(&self, sending: &mut Sending) -> Result<()> {
        let (now, market) = (self.core.now(), self.conditions.market);
        let Some(last) = sending.attempts.last().filter(|last| now.since(last.signed_at) >= SLOW_AFTER)
        else {
            return Ok(());
        };
        let Some(fee) = Fee::plan(self.network, sending.estimated_gas, market) else { return Ok(()) };
        let is_empty = last.is_empty || now >= last.deadline;
        if let Some(bid) = fee.outbid(last.bid, market, is_empty) {
            let most = self.most(if is_empty { PLAIN_GAS } else { fee.gas_limit }, bid);
            sending.counted.0 = sending.counted.0.max(self.dollars(most).unwrap_or_default());
            sending.attempts.push(self.sign(
                &sending.authorization,
                last.nonce,
                fee.gas_limit,
                bid,
                is_empty,
            )?);
        }
        Ok(())
    }

    /// `None` if the endpoint shows none of its attempts in a block.
    async fn cost(&self, sending: &Sending) -> Result<Option<Micros>, WatchError> {
        let gas_limit = Fee::plan(self.network, sending.estimated_gas, self.conditions.market)
            .map_or(PLAIN_GAS, |fee| fee.gas_limit);
        for sent in sending.attempts.iter().rev() {
            if let Some(mined) =
                self.chain.mined(sent.hash, if sent.is_empty { PLAIN_GAS } else { gas_limit }).await?
            {
                return Ok(Some(self.dollars(mined.fee).unwrap_or(sending.counted.0)));
            }
        }
        Ok(None)
    }
}
