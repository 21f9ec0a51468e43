//! What a push says.

use std::time::Duration;

use purser_domain::{
    ids::{HolderId, RequestId},
    money::Micros,
    policy::Protocol,
    request::Request,
    sha256,
    time::{DAY, MINUTE, Timestamp},
};
use serde::{Deserialize, Serialize};

use super::News;
use crate::{Result, agents::Agent, gateway::Core, holders::Holder, ledger::requests, payments};

/// What a job is to tell. Its words are chosen as it is sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Message {
    /// This request waits, with any others of its agent's.
    Question(RequestId),
    News(News),
    Test,
}

pub(super) struct Notification {
    pub title: String,
    pub body: String,
    pub url: String,
    /// A later one with this tag takes its place. It fits a Web Push `Topic`.
    pub tag: String,
    pub is_urgent: bool,
    /// How much longer it is worth showing.
    pub lifetime: Duration,
    /// Set when it is about one request alone.
    pub declinable: Option<RequestId>,
}

impl Message {
    pub(crate) fn subject(&self) -> &str {
        match self {
            Self::Question(request) => request.as_str(),
            Self::News(news) => &news.subject,
            Self::Test => "test",
        }
    }

    /// `None` once it is no longer worth sending, which bounds the tries.
    pub(super) async fn compose(
        &self,
        core: &Core,
        holder: &HolderId,
        made_at: Timestamp,
    ) -> Result<Option<Notification>> {
        let plain = |title: &str, body: &str, path: &str, lifetime| Notification {
            title: title.to_owned(),
            body: body.to_owned(),
            url: format!("{}{path}", core.settings.public_url),
            tag: sha256(self.subject()).iter().take(16).map(|byte| format!("{byte:02x}")).collect(),
            is_urgent: true,
            lifetime: (made_at + lifetime).since(core.now()),
            declinable: None,
        };
        let notification = match self {
            Self::Question(request) => question(core, holder, request, plain("", "", "/", DAY)).await?,
            Self::News(news) => Some(Notification {
                is_urgent: news.is_urgent(),
                ..plain(&news.title, &news.body, &news.path, DAY)
            }),
            Self::Test => Some(plain(
                "Notifications work",
                "This is how Purser asks you about a payment.",
                "/settings/notifications",
                MINUTE * 5,
            )),
        };
        Ok(notification.filter(|notification| !notification.lifetime.is_zero()))
    }
}

/// The request that was announced may be over, while later ones of its burst still wait on this push.
async fn question(
    core: &Core,
    holder: &HolderId,
    id: &RequestId,
    blank: Notification,
) -> Result<Option<Notification>> {
    let agent = requests::get(&core.db, holder, id).await?.ask.agent;
    let mut waiting = requests::waiting(&core.db, holder).await?;
    waiting.retain(|request| {
        let is_own = request.ask.agent.is_none() && request.ask.purpose.sale().is_none();
        request.ask.agent == agent && !is_own && request.expires_at() > Some(core.now())
    });
    waiting.sort_by(|a, b| a.id().cmp(b.id()));
    let Some(request) = waiting.iter().find(|request| request.id() == id).or(waiting.first()) else {
        return Ok(None);
    };

    let (currency, purpose) = (Holder::load(core, holder).await?.currency, &request.ask.purpose);
    let asker = match &agent {
        Some(agent) => Agent::load(core, agent).await?.name,
        None => purpose.sale().map(|sale| sale.merchant_name.clone()).unwrap_or_default(),
    };
    let burst: Vec<&Request> = waiting
        .iter()
        .filter(|other| other.id() == request.id() || other.is_in_burst_with(request))
        .collect();
    let test = if request.is_test() { " (test money)" } else { "" };
    let title = match burst.as_slice() {
        [only] => format!("Approve {}{test}?", only.price(currency)),
        all => {
            let total = all.iter().filter_map(|each| each.terms()?.value).sum::<Micros>();
            format!("Approve {} payments, {} in all{test}?", all.len(), currency.show(total))
        }
    };
    let address = || request.terms().map(|terms| terms.transfer.payee.short()).unwrap_or_default();
    let action = match (purpose.payee_name(), purpose.merchant()) {
        (Some(name), Some(_)) => format!("pay the merchant “{name}”"),
        (Some(site), None) => format!("pay {site}"),
        _ if purpose.is_own_move() => if purpose.protocol() == Protocol::Swap {
            "swap one coin for another"
        } else {
            "move money to another network"
        }
        .to_owned(),
        _ if purpose.is_withdrawal() => "refund a buyer".to_owned(),
        _ => format!("send money to {}", address()),
    };
    let warning =
        if payments::imitations(core, holder, request).await?.is_empty() { "" } else { "Look-alike payee! " };
    let more = match waiting.len() - burst.len() {
        0 => String::new(),
        others => format!(", and has {others} more waiting"),
    };
    Ok(Some(Notification {
        title,
        body: format!("{warning}{asker} wants to {action}{more}"),
        url: core.settings.public_url.request_page(request.id()),
        lifetime: request.expires_at().unwrap_or_default().since(core.now()),
        declinable: (burst.len() == 1).then(|| request.id().clone()),
        ..blank
    }))
}
