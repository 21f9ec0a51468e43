//! Gives queued relays their nonces, in one commit, and only then broadcasts them.

use std::collections::BTreeMap;

use futures::{StreamExt, future::try_join_all, stream};
use purser_chains::evm::transaction;
use purser_domain::{
    gas::Bid,
    ids::{HolderId, RequestId},
    reason::{Code, Reason},
    request::Transaction,
    time::Timestamp,
    x402::SignedAuthorization,
};

use super::{
    Cargo, Round,
    store::{self, Relay, Sending},
};
use crate::{
    Result,
    db::sql,
    ledger::{self, Change, Permit, requests},
    networks::{WatchError, unavailable},
    tallies,
};

const PARALLEL_CALLS: usize = 8;

/// An authorization that the token would accept, with the gas that it needs.
type Ready = Result<(SignedAuthorization, u64), Reason>;

impl Round<'_> {
    pub(super) async fn send(&self, queued: Vec<Relay>, chains_nonce: u64) -> Result<(), WatchError> {
        if queued.is_empty() {
            return Ok(());
        }
        let checks: Vec<_> = queued.iter().map(|relay| self.prepare(relay)).collect();
        let prepared: Vec<_> = stream::iter(checks).buffered(PARALLEL_CALLS).collect().await;
        let (mut tx, now) = (store::lock(&self.core.db, &self.network.id).await?, self.core.now());
        let highest: Option<u64> =
            sql!("SELECT MAX(nonce) FROM relays WHERE network = $1", &self.network.id).one(&mut tx).await?;
        let mut nonce = highest.map_or(chains_nonce, |highest| chains_nonce.max(highest + 1));
        let (mut balance, mut used, mut spending) =
            (self.conditions.balance, BTreeMap::new(), tallies::Changes::default());
        let (mut outgoing, mut news) = (Vec::new(), Vec::new());

        for (mut relay, ready) in queued.into_iter().zip(prepared) {
            let Some(ready) = ready? else {
                relay.delete().execute(&mut tx).await?;
                continue;
            };
            let scope = relay.sponsor.scope(self.network);
            if !used.contains_key(&scope) {
                used.insert(scope.clone(), tallies::last_day(&mut tx, &scope, now).await?);
            }
            let used = used.entry(scope.clone()).or_default();
            let planned = ready
                .and_then(|(signed, gas)| Ok((self.plan(&relay.sponsor, gas, *used, balance)?, signed, gas)));
            let problem = planned.as_ref().err().cloned();
            if let Ok((plan, authorization, estimated_gas)) = &planned {
                let attempts = vec![self.sign(authorization, nonce, plan.fee.gas_limit, plan.bid, false)?];
                relay.sending = Some(Sending {
                    authorization: authorization.clone(),
                    estimated_gas: *estimated_gas,
                    counted: (plan.dollars, now),
                    attempts,
                });
            }
            let told =
                std::mem::replace(&mut relay.problem, problem.as_ref().map(|reason| reason.message.clone()));
            if relay.update(now)?.execute(&mut tx).await? == 0 {
                continue;
            }
            if let Ok((plan, ..)) = planned {
                (nonce, balance, *used) =
                    (nonce + 1, balance.saturating_sub(plan.most), *used + plan.dollars.millionths());
                spending.add(scope, now, plan.dollars.millionths());
                outgoing.extend(relay.latest().cloned());
            }
            if let (Cargo::Own(holder, request), true) = (relay.cargo, told != relay.problem) {
                news.push((holder, request, problem));
            }
        }
        spending.write(&mut tx).await?;
        tx.commit().await?;

        let broadcast = self.broadcast(outgoing).await;
        try_join_all(news.into_iter().map(|(holder, request, problem)| {
            self.core.change(&holder, &request, Change::Broadcast(problem))
        }))
        .await?;
        broadcast
    }

    /// `None` if there is no longer any point in sending it.
    async fn prepare(&self, relay: &Relay) -> Result<Option<Ready>> {
        let signed = match &relay.cargo {
            _ if relay.send_by <= self.core.now() => None,
            Cargo::Foreign(signed) => Some(Ok(*signed.clone())),
            Cargo::Own(holder, request) => self.sign_own(holder, request).await?,
        };
        let Some(Ok(signed)) = signed else { return Ok(signed.and_then(Result::err).map(Err)) };
        // The transfer is tried first, so that no gas goes on one that would fail.
        Ok(Some(match self.chain.estimate_relay(self.core.relayer_address(), &signed).await {
            Ok(Ok(gas)) => Ok((signed, gas)),
            Ok(Err(words)) => {
                Err(Code::WouldFail
                    .because(format!("The network says that this payment would fail: “{words}”.")))
            }
            Err(error) => Err(unavailable(self.network, &error)),
        }))
    }

    /// It has not left yet, so a freeze or a revocation still stops it.
    async fn sign_own(
        &self,
        holder: &HolderId,
        id: &RequestId,
    ) -> Result<Option<Result<SignedAuthorization, Reason>>> {
        let Ok(permit) = Permit::resume(requests::get(&self.core.db, holder, id).await?) else {
            return Ok(None);
        };
        Ok(Some(match ledger::objections(self.core, holder, permit.request()).await?.into_iter().next() {
            Some(objection) => Err(objection),
            None => Ok(permit.sign(self.core, holder).await?),
        }))
    }

    pub(super) fn sign(
        &self,
        authorization: &SignedAuthorization,
        nonce: u64,
        gas_limit: u64,
        bid: Bid,
        is_empty: bool,
    ) -> Result<Transaction> {
        let carried = (!is_empty).then_some((authorization, gas_limit));
        let (hash, raw) =
            transaction::sign_relay(&self.core.relayer.keys, self.network, carried, nonce, bid)?;
        let deadline = Timestamp::from_seconds(authorization.valid_before_seconds);
        Ok(Transaction { nonce, bid, is_empty, signed_at: self.core.now(), deadline, hash, raw })
    }

    /// In order, since some nodes drop a transaction whose nonce is ahead. What fails is sent again later.
    pub(super) async fn broadcast(&self, mut transactions: Vec<Transaction>) -> Result<(), WatchError> {
        transactions.sort_by_key(|sent| sent.nonce);
        for sent in transactions {
            self.chain.broadcast(&sent.raw).await?;
        }
        Ok(())
    }
}
