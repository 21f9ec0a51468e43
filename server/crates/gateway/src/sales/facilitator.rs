//! The x402 facilitator: any buyer's `exact` payment to the merchant's payout address, as a sale like the others.

use purser_chains::{ChainError, evm};
use purser_domain::{
    address::Address,
    ids::SaleId,
    money::Units,
    network::Network,
    reason::Code,
    sale::{Decline, Payment, Sale, SaleState},
    sanitize,
    time::Timestamp,
    x402::{Invalid, SignedAuthorization, check_new_payment, read_payment},
};
use serde_json::Value;

use super::{Replay, cover, tills::Till};
use crate::{
    Error, MerchantHandle, Result,
    db::sql,
    networks::unavailable,
    relayer::{self, Cargo, Queue, Sponsor},
};

pub struct Supported<'a> {
    pub network: &'a Network,
    pub signer: Address,
}

pub struct Settlement {
    pub failure: Option<Invalid>,
    pub payer: Option<Address>,
    pub transaction: Option<String>,
}

impl From<Invalid> for Settlement {
    fn from(invalid: Invalid) -> Self {
        Self { failure: Some(invalid), payer: None, transaction: None }
    }
}

fn already_used() -> Invalid {
    Invalid::new("invalid_exact_evm_nonce_already_used", "This authorization has been used.")
}

fn not_covered() -> Invalid {
    Invalid::new(
        "invalid_exact_evm_insufficient_balance",
        "The payer does not hold enough for this and their other payments that are under way.",
    )
}

/// A payment whose terms and signature are right.
struct Presented {
    signed: SignedAuthorization,
    sale: Sale,
    /// One key for the whole server, so that two merchants with one payout address cannot both take a payment.
    replay: Replay,
}

impl MerchantHandle {
    pub fn supported(&self) -> Result<Supported<'_>> {
        Ok(Supported {
            network: self.merchant.network(self.settings())?,
            signer: self.core.relayer_address(),
        })
    }

    fn read(&self, payment: &Value, requirements: &Value) -> Result<Result<Presented, Invalid>> {
        self.merchant.check_may_trade()?;
        let network = self.merchant.network(self.settings())?;
        let (signed, amount) = match read_payment(payment, requirements, network) {
            Ok((signed, _)) if evm::authorization::signer(network, &signed) != Some(signed.from) => {
                return Ok(Err(Invalid::new(
                    "invalid_exact_evm_signature",
                    "The signature is not the payer's. Contract wallets are not supported.",
                )));
            }
            Ok(read) => read,
            Err(invalid) => return Ok(Err(invalid)),
        };
        let described = [payment.pointer("/resource/description"), requirements.get("description")];
        let description = described.into_iter().find_map(|text| sanitize::name(text?.as_str()?, 200));
        let sale = match self.blank_sale(amount) {
            Ok(blank) => Sale { description, ..blank },
            Err(error) => return Ok(Err(Invalid(error.code(), error.to_string()))),
        };
        let replay = Replay::named(
            relayer::claim_id(&network.id, signed.from, signed.nonce),
            &(self.merchant.id, &signed),
        )?;
        Ok(Ok(Presented { signed, sale, replay }))
    }

    /// Returns a block from before the payment, if the relayer could settle it now.
    async fn try_out(&self, Presented { signed, sale, replay }: &Presented) -> Result<Result<u64, Invalid>> {
        let (core, network) = (&self.core, self.merchant.network(self.settings())?);
        // A payment that the relayer is carrying for a token can be read from the network, and presented here too.
        if replay.stored(&core.db).await?.is_some() || relayer::is_carrying(&core.db, &replay.id).await? {
            return Ok(Err(already_used()));
        }
        if let Err(invalid) = check_new_payment(signed, self.merchant.payout, self.now()) {
            return Ok(Err(invalid));
        }
        match core.relay_obstacle(network, &Sponsor::Merchant(sale.merchant)).await? {
            Some(reason) if reason.code == Code::GasBudgetExceeded => {
                return Ok(Err(Invalid("gas_budget_exceeded", reason.message)));
            }
            Some(reason) => return Err(Error::Unavailable(reason.message)),
            None => {}
        }
        let (monitor, asset) = core
            .monitors
            .get(&network.id)
            .zip(network.asset(&sale.amount.symbol))
            .ok_or(Error::NotFound("asset"))?;
        let tried = async {
            let (chain, heads) = (monitor.chain.evm()?, monitor.heads(core.now()).await?);
            let Err(words) = chain.estimate_relay(core.relayer_address(), signed).await? else {
                return Ok(Ok(heads.accepted.number));
            };
            Ok::<_, ChainError>(Err(
                if chain.is_consumed(signed.from, asset, signed.nonce, heads.latest.number).await? {
                    already_used()
                } else if chain.balance(signed.from, asset, heads.latest.number).await? < signed.value {
                    not_covered()
                } else {
                    Invalid(
                        "invalid_exact_evm_transaction_simulation_failed",
                        format!("The network says that it would fail: “{words}”."),
                    )
                },
            ))
        };
        tried.await.map_err(|error| Error::Unavailable(unavailable(network, &error).message))
    }

    /// Returns the payer. Nothing is recorded.
    pub async fn verify(&self, payment: &Value, requirements: &Value) -> Result<Result<Address, Invalid>> {
        Ok(match self.read(payment, requirements)? {
            Ok(presented) => self.try_out(&presented).await?.map(|_| presented.signed.from),
            Err(invalid) => Err(invalid),
        })
    }

    /// Succeeds once for each payment, however often it is presented, because a seller grants on every success.
    pub async fn settle(&self, payment: &Value, requirements: &Value) -> Result<Settlement> {
        let presented = match self.read(payment, requirements)? {
            Ok(presented) => presented,
            Err(invalid) => return Ok(invalid.into()),
        };
        let refusal = match self.try_out(&presented).await? {
            Ok(block) => self.begin_if_covered(&presented, block).await?,
            Err(invalid) => Some(invalid),
        };
        // A payment that is already under way is waited for, since an earlier call may have given up on it.
        let id: SaleId = match presented.replay.answer(presented.replay.stored(&self.core.db).await?.as_ref())
        {
            Ok(Some(id)) => id.as_str().into(),
            _ => return Ok(refusal.unwrap_or_else(already_used).into()),
        };
        // The relayer gives up on what it cannot send for ten minutes, and the seller is asking again.
        if refusal.is_some() && self.sale(&id).await?.state == SaleState::Processing {
            let mut tx = self.core.db.begin().await?;
            let topics = self.relay(&presented)?.write(&mut tx).await?;
            tx.commit().await?;
            topics.iter().for_each(|topic| self.core.wakeups.ring(topic));
        }
        let (failure, transaction) = match self.await_chain(&id).await?.state {
            SaleState::Succeeded { transaction, .. } => {
                let report = sql!("UPDATE sales SET is_reported = 1 WHERE id = $1 AND is_reported = 0", &id);
                ((self.core.db.write(report).await? == 0).then(already_used), transaction)
            }
            // Given a transaction, the reference middleware calls once more.
            SaleState::Processing => (
                Some(Invalid(
                    "settlement_pending",
                    format!(
                        "The chain does not show it yet, and it may still land. Call again, or follow {id}."
                    ),
                )),
                relayer::latest_transaction(&self.core.db, &presented.replay.id).await?,
            ),
            _ => (
                Some(Invalid::new(
                    "invalid_exact_evm_transaction_failed",
                    Decline::SettlementFailed.message(),
                )),
                None,
            ),
        };
        Ok(Settlement { failure, payer: Some(presented.signed.from), transaction })
    }

    fn relay(&self, Presented { signed, sale, replay }: &Presented) -> Result<Queue> {
        let (mut queue, valid_before) =
            (Queue::default(), Timestamp::from_seconds(signed.valid_before_seconds));
        queue.add(
            (&sale.network, replay.id.clone()),
            Cargo::Foreign(Box::new(signed.clone())),
            Sponsor::Merchant(sale.merchant),
            valid_before,
            self.now(),
        )?;
        Ok(queue)
    }

    async fn begin_if_covered(&self, presented: &Presented, from_block: u64) -> Result<Option<Invalid>> {
        let balance = cover::balance(&self.core, presented.signed.from, &presented.sale).await?;
        if self.begin(presented, from_block, balance).await?.is_none() {
            return Ok(None);
        }
        self.core.catch_up(&presented.sale.network).await;
        self.begin(presented, from_block, balance).await
    }

    /// The sale, its watch and its relay, in one commit; or why not.
    async fn begin(&self, presented: &Presented, from_block: u64, balance: Units) -> Result<Option<Invalid>> {
        let Presented { signed, sale, replay } = presented;
        let (core, valid_before) = (&self.core, Timestamp::from_seconds(signed.valid_before_seconds));
        let mut till = Till::lock(core, sale.merchant, &sale.id, Some(replay)).await?;
        if !matches!(till.tills.earlier(replay), Ok(None)) {
            return Ok(None);
        }
        if balance.saturating_sub(cover::promised(&mut till.tx, signed.from, sale).await?) < signed.value {
            return Ok(Some(not_covered()));
        }
        till.tills.remember(replay, sale.id.as_str());
        till.tills.put(sale.clone());
        let payment = Some(Payment { request: None, payer: signed.from, payee: signed.to, at: self.now() });
        till.tills.put(Sale { state: SaleState::Processing, payment, ..sale.clone() });
        sql!(
            "INSERT INTO watches (claim, network, request_id, step, payer, symbol, from_block, expires_at) VALUES ($1, $2, $3, 0, $4, $5, $6, $7)",
            signed.nonce, &sale.network, &sale.id, signed.from, sale.amount.symbol.as_str(), from_block, valid_before
        ).execute(&mut till.tx).await?;
        let topics = self.relay(presented)?.write(&mut till.tx).await?;
        till.commit(core).await?;
        topics
            .iter()
            .map(String::as_str)
            .chain([sale.network.as_str()])
            .for_each(|topic| core.wakeups.ring(topic));
        Ok(None)
    }
}
