//! `pay_x402` and `inspect_x402`.

use std::collections::BTreeMap;

use purser_domain::{
    address::Address,
    money::{Currency, Micros},
    policy::Verdict,
    reason::Reason,
};
use purser_gateway::{
    AgentHandle, Error, Result,
    payments::{InspectedOffer, Inspection, Paid, Purchase, Source},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Effect, Handler, Output};
use crate::{
    decimal::Decimal,
    mcp::{
        arguments,
        content::{self, OrFree},
        views,
    },
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Pay {
    /// The https URL that answers 402.
    url: String,
    /// Your own unique name for this purchase. Reuse it when retrying: the same key never pays twice.
    idempotency_key: String,
    /// One short sentence on why, shown to the card holder.
    reason: Option<String>,
    /// Refuse any price above this, in the account currency, such as "0.25".
    max_amount: Option<Decimal>,
    /// GET (default), POST, PUT, PATCH or DELETE.
    method: Option<String>,
    /// Extra headers for the seller.
    headers: Option<BTreeMap<String, String>>,
    /// The request body. JSON is sent as application/json.
    #[schemars(with = "Option<String>")]
    body: Option<Value>,
    /// True to take only an offer that locks the money in Masumi's escrow on Cardano, to be refunded if no result comes.
    escrow: Option<bool>,
    /// How long to wait for the card holder's answer: 0 (default) to 25.
    wait_seconds: Option<u32>,
    /// True to really buy again what you have just bought or asked for.
    repeat: Option<bool>,
    /// Needed only if you have several wallets.
    wallet_id: Option<String>,
    /// Pay only on this network, such as "base" or "eip155:8453".
    network: Option<String>,
}

impl Handler for Pay {
    const NAME: &str = "pay_x402";
    const TITLE: &str = "Pay for a resource";
    const DESCRIPTION: &str = "Buy a web resource that answers HTTP 402 (x402), with the card holder's stablecoins, and get its content. \
        The holder's policy decides: it is paid at once, or waits as PENDING_APPROVAL for the holder, or is REJECTED with reasons. \
        The content comes back in response. Always follow the result's `next` sentence.";
    const EFFECT: Effect = Effect::MovesMoney;
    type Data = OrFree<views::Report>;

    async fn run(self, agent: &AgentHandle) -> Result<Output<Self::Data>> {
        let max_value = self.max_amount.map(|amount| amount.0.parse()).transpose();
        let purchase = Purchase {
            call: arguments::call(&self.url, self.method.as_deref(), self.headers, self.body)?
                .in_escrow(self.escrow.unwrap_or(false)),
            source: Source { wallet: self.wallet_id, network: self.network },
            key: self.idempotency_key,
            max_value: max_value.map_err(|why| Error::Invalid(format!("maxAmount: {why}.")))?,
            reason: self.reason,
            repeat: self.repeat.unwrap_or(false),
            wait: arguments::wait(self.wait_seconds),
        };
        match agent.pay(purchase).await? {
            Paid::Request(report) => Ok(views::report(agent, &report, 0)?.map(OrFree::Priced)),
            Paid::Free(response) => content::free(&response),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Inspect {
    /// The https URL that answers 402.
    url: String,
    /// GET (default), POST, PUT, PATCH or DELETE.
    method: Option<String>,
    /// Extra headers for the seller.
    headers: Option<BTreeMap<String, String>>,
    /// The request body.
    #[schemars(with = "Option<String>")]
    body: Option<Value>,
    /// Ask twice, and report whether the offers stayed the same.
    probe_twice: Option<bool>,
    /// Needed only if you have several wallets.
    wallet_id: Option<String>,
    /// Consider only this network.
    network: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Offers {
    x402_version: Option<u8>,
    /// The seller's own words.
    description: Option<String>,
    currency: Currency,
    offers: Vec<Offer>,
    /// With probeTwice, whether the offers stayed the same.
    stable: Option<bool>,
    next: &'static str,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Offer {
    scheme: String,
    network: String,
    amount: Option<String>,
    asset: Option<String>,
    payee: Option<Address>,
    /// In the account currency.
    value: Option<Micros>,
    /// To take it, pay_x402 needs escrow true.
    escrow: bool,
    /// What the policy would do: "allow", "ask" or "refuse".
    decision: &'static str,
    reasons: Vec<Reason>,
}

impl Handler for Inspect {
    const NAME: &str = "inspect_x402";
    const TITLE: &str = "See what a resource costs";
    const DESCRIPTION: &str = "See what a web resource costs, without paying. Lists each of the seller's offers and whether the policy \
        would allow it, ask the card holder, or refuse it. The request is really sent, just with no payment.";
    const EFFECT: Effect = Effect::CallsOut;
    type Data = OrFree<Offers>;

    async fn run(self, agent: &AgentHandle) -> Result<Output<Self::Data>> {
        let call = arguments::call(&self.url, self.method.as_deref(), self.headers, self.body)?;
        let source = Source { wallet: self.wallet_id, network: self.network };
        let (version, description, offers, is_stable) =
            match agent.inspect(&call, &source, self.probe_twice.unwrap_or(false)).await? {
                Inspection::Free(response) => return content::free(&response),
                Inspection::Priced { version, description, offers, is_stable } => {
                    (version, description, offers, is_stable)
                }
            };
        let next = match offers.iter().map(|offer| offer.decision.verdict).min() {
            Some(Verdict::Allow) => "No money moved. pay_x402 would pay at once.",
            Some(Verdict::Ask) => "No money moved. pay_x402 would ask the card holder first.",
            _ => "No money moved. pay_x402 would be refused, for the reasons given.",
        };
        Ok(OrFree::Priced(Offers {
            x402_version: version,
            description,
            currency: agent.agent().holder.currency,
            offers: offers.into_iter().map(offer).collect(),
            stable: is_stable,
            next,
        })
        .into())
    }
}

fn offer(InspectedOffer { offer, terms, decision }: InspectedOffer) -> Offer {
    let payable = offer.payable.as_ref().ok();
    Offer {
        scheme: offer.scheme,
        network: payable.map_or(offer.network, |payable| payable.network.to_string()),
        amount: payable.map(|payable| payable.amount.decimal()),
        asset: payable.map(|payable| payable.amount.symbol.clone()),
        payee: payable.map(|payable| payable.payee),
        escrow: payable.is_some_and(|payable| payable.lock().is_some()),
        value: terms.and_then(|terms| terms.value),
        decision: match decision.verdict {
            Verdict::Allow => "allow",
            Verdict::Ask => "ask",
            Verdict::Refuse => "refuse",
        },
        reasons: decision.reasons,
    }
}
