//! The one thing that an agent key can do: mint a token for one payment.

use std::{sync::Arc, time::Duration};

use http::StatusCode;
use purser_domain::{
    audit::Event,
    budget::Balance,
    ids::{AgentId, MerchantId, PassId, RequestId, SaleId},
    money::Units,
    network::Realm,
    reason::Code,
    request::Ask,
    sale::Decline,
    terms::{Terms, Transfer},
    time::{MINUTE, Timestamp},
};

use super::Pass;
use crate::{
    Error, Result, Visitor,
    agents::Agent,
    db::sql,
    gateway::Core,
    ledger::{self, Candidate, Locked, Sight},
    merchants::Merchant,
    secrets::{Token, hash_token},
};

const LIFETIME: Duration = MINUTE.saturating_mul(2);
const MINTS_A_MINUTE: i64 = 60;

/// One agent key, as it stood when this call was authenticated.
pub struct KeyHandle {
    core: Arc<Core>,
    agent: Agent,
    pass: Pass,
}

pub struct Minted {
    pub token: Token,
    pub expires_at: Timestamp,
}

fn rate_limited(message: &'static str) -> Error {
    Error::coded(StatusCode::TOO_MANY_REQUESTS, "rate_limited", message)
}

fn invalid_key() -> Error {
    Error::coded(
        StatusCode::UNAUTHORIZED,
        "invalid_agent_key",
        "The agent key is unknown, switched off, expired, or for the other network.",
    )
}

impl KeyHandle {
    async fn load(core: &Arc<Core>, agent: &AgentId, pass: &PassId) -> Result<Self> {
        let agent = Agent::load(core, agent).await?;
        Ok(Self { core: core.clone(), pass: Pass::load(&core.db, &agent.holder.id, pass).await?, agent })
    }

    /// What paying `merchant` from this key's pass would move.
    async fn transfer(&self, merchant: &Merchant, units: Units) -> Result<Transfer> {
        let owner = self
            .core
            .open_wallet(&self.agent.holder.id, &self.pass.wallet)
            .await?
            .owner(merchant.network(&self.core.settings)?);
        Ok(Transfer {
            wallet: owner.wallet,
            network: self.pass.network.clone(),
            realm: self.pass.realm,
            payer: owner.address,
            payee: merchant.payout,
            escrow: None,
            amount: merchant.usdc(&self.core.settings)?.amount(units),
        })
    }

    fn ask(&self, merchant: &Merchant, sale: SaleId, key: &str) -> Ask {
        let (now, agent) = (self.core.now(), Some(self.agent.id.clone()));
        Ask::new(
            RequestId::new(now, self.core.entropy.bytes()),
            agent,
            key,
            merchant.sale_purpose(sale, self.pass.id.clone()),
            now,
        )
    }

    pub async fn mint(&self, merchant: MerchantId, units: Units) -> Result<Minted> {
        let core = &self.core;
        let found = Merchant::find(&core.db, merchant).await?;
        let merchant = found.filter(|merchant| merchant.network == self.pass.network && merchant.may_trade()).ok_or_else(|| {
            let network = core.settings.networks.name_of(&self.pass.network);
            Error::coded(StatusCode::NOT_FOUND, "merchant_not_found", format!("This server has no such merchant on {network}. A token works only on the server that minted it."))
        })?;
        let limits = core.settings.relayer;
        if limits.is_too_small(&merchant.usdc(&core.settings)?.amount(units)) {
            let message = format!(
                "The least that this server settles is {} USDC. amount is in base units, so 2.50 is 2500000.",
                limits.minimum_amount
            );
            return Err(Error::Invalid(message));
        }
        self.check_limits(&merchant, units).await?;

        let mut lock = Locked::take(core, &self.agent.holder.id).await?;
        let recent = sql!(
            "SELECT COUNT(*) FROM payment_tokens WHERE agent_id = $1 AND expires_at > $2",
            &self.agent.id,
            lock.now + (LIFETIME - MINUTE)
        );
        if recent.one::<i64>(&mut lock.tx).await? >= MINTS_A_MINUTE {
            return Err(rate_limited("A key can mint 60 tokens a minute."));
        }
        let (token, expires_at) = (Token::new("zpt", &*core.entropy), lock.now + LIFETIME);
        sql!(
            "INSERT INTO payment_tokens (token_hash, agent_id, merchant_id, max_amount, expires_at) VALUES ($1, $2, $3, $4, $5)",
            token.hash(), &self.agent.id, merchant.id, units, expires_at
        ).execute(&mut lock.tx).await?;
        lock.record(&Event::PaymentTokenMinted { agent: &self.agent.id, merchant: merchant.id, units })?;
        lock.commit().await.map(|()| Minted { token, expires_at })
    }

    /// A key may not read its pass, so the balance is left out of this, and the message names no figure.
    async fn check_limits(&self, merchant: &Merchant, units: Units) -> Result<()> {
        let (core, holder, transfer) =
            (&self.core, &self.agent.holder, self.transfer(merchant, units).await?);
        let price = core.price(merchant.usdc(&core.settings)?, self.pass.realm, holder.currency).await;
        let terms = Terms {
            value: price.map(|price| price.value(&transfer.amount)),
            transfer,
            fee: None,
            route: None,
        };
        let sight = Ok(Sight {
            balance: Balance { units: Units(u128::MAX), spent_before: Units::ZERO },
            gas: None,
            block: 0,
        });
        let candidate =
            Candidate { route_balances: Vec::new(), terms, prices: [price, None], sight, signable: None };
        let refusals =
            ledger::refusals(core, &holder.id, &self.ask(merchant, "".into(), ""), &candidate).await?;
        match (!refusals.is_empty()).then(|| Decline::for_reasons(&refusals)) {
            Some(Decline::CredentialInvalid) => Err(invalid_key()),
            Some(_) if refusals.iter().all(|reason| reason.code == Code::PerMinuteLimit) => {
                Err(rate_limited("This key has made all the payments that it may in a minute."))
            }
            Some(decline @ (Decline::AccountFrozen | Decline::PassInactive | Decline::LimitExceeded)) => {
                Err(Error::coded(StatusCode::FORBIDDEN, decline.code(), decline.message()))
            }
            _ => Ok(()),
        }
    }
}

impl Visitor {
    /// A key for the other realm is refused like an unknown one.
    pub async fn authenticate_key(&self, key: &str, realm: Option<Realm>) -> Result<KeyHandle> {
        let query = sql!(
            "SELECT a.id, a.pass_id FROM tokens t JOIN agents a ON a.id = t.agent_id WHERE t.token_hash = $1 AND t.kind = 'key'",
            hash_token(key)
        );
        let (agent, pass) = query.optional(&self.core.db).await?.ok_or_else(invalid_key)?;
        self.core.note_use(&agent).await;
        Some(KeyHandle::load(&self.core, &agent, &pass).await?)
            .filter(|key| realm.is_none_or(|realm| realm == key.pass.realm))
            .filter(|key| key.agent.policy.expires_at.is_none_or(|expiry| expiry > self.now()))
            .ok_or_else(invalid_key)
    }
}

/// A token that a merchant has presented, and that is good for this sale unless it has been used.
pub(crate) struct PaymentToken {
    pub agent: Agent,
    /// Its key is the token's hash, so the ledger makes at most one request of it, under one nonce.
    pub ask: Ask,
    pub transfer: Transfer,
}

impl PaymentToken {
    pub async fn find(
        core: &Arc<Core>,
        token: &str,
        merchant: &Merchant,
        sale: &SaleId,
        units: Units,
    ) -> Result<Option<Self>> {
        let query =
            sql!(
            "SELECT a.id, a.pass_id, t.max_amount FROM payment_tokens t JOIN agents a ON a.id = t.agent_id
             WHERE t.token_hash = $1 AND t.merchant_id = $2 AND t.expires_at > $3 AND a.revoked_at IS NULL",
            hash_token(token), merchant.id, core.now()
        );
        let found: Option<(AgentId, PassId, Units)> = query.optional(&core.db).await?;
        let Some((agent, pass, _)) = found.filter(|(.., most)| units <= *most) else { return Ok(None) };
        let key = KeyHandle::load(core, &agent, &pass).await?;
        let (ask, transfer) = (
            key.ask(merchant, sale.clone(), &hash_token(token).to_string()),
            key.transfer(merchant, units).await?,
        );
        Ok(Some(Self { agent: key.agent, ask, transfer }))
    }
}
