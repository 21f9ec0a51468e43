//! What one agent may see: its wallets, its networks and its own spending.

use std::sync::Arc;

use purser_domain::{
    budget::Usage,
    ids::{AgentId, HolderId, WalletId},
    network::{Network, Realm},
    sanitize,
};

use crate::{
    AgentHandle, Error, Result,
    batches::{Batched, Queues},
    gateway::Core,
    holders::Wallet,
    ledger::budgets,
};

/// What counts against limits now, in each realm.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spending {
    main: Usage,
    test: Usage,
}

impl Spending {
    pub fn of(&self, realm: Realm) -> Usage {
        match realm {
            Realm::Main => self.main,
            Realm::Test => self.test,
        }
    }
}

impl Core {
    pub(crate) async fn usage(&self, scope: &str) -> Result<Spending> {
        Ok(self.usages(&[scope]).await?.pop().unwrap_or_default())
    }

    pub(super) async fn usages(&self, scopes: &[&str]) -> Result<Vec<Spending>> {
        let (now, mut all) = (self.now(), Vec::new());
        for scopes in scopes.chunks(256) {
            let budgets = budgets::load(&self.db, scopes, now).await?;
            let usage = |scope: &str, realm| {
                budgets.get(&(scope.to_owned(), realm)).map(|budget| budget.usage(now)).unwrap_or_default()
            };
            all.extend(
                scopes.iter().map(|scope| Spending {
                    main: usage(scope, Realm::Main),
                    test: usage(scope, Realm::Test),
                }),
            );
        }
        Ok(all)
    }
}

pub(crate) struct SpendingRead;

impl Batched for SpendingRead {
    type Group = (AgentId, HolderId);
    type Answer = [Spending; 2];

    fn queues(core: &Core) -> &Queues<Self> {
        &core.spending_reads
    }

    async fn run(
        core: &Arc<Core>,
        (agent, holder): &Self::Group,
        calls: Vec<Self>,
    ) -> Result<Vec<Result<Self::Answer>>> {
        let both = core.usages(&[agent.as_str(), holder.as_str()]).await?;
        Ok(vec![both.try_into().map_err(|_| Error::internal("a budget was not loaded")); calls.len()])
    }
}

impl AgentHandle {
    /// The agent's own spending, and its holder's, which the operator's ceilings bound.
    pub async fn spending(&self) -> Result<[Spending; 2]> {
        self.core.batched(&(self.agent.id.clone(), self.agent.holder.id.clone()), SpendingRead).await
    }

    /// All the agent's wallets, or only the one named.
    pub async fn wallets(&self, only: Option<&str>) -> Result<Vec<Wallet>> {
        let only = only.map(|id| self.wallet_to_pay_from(Some(id))).transpose()?;
        let mut wallets = Wallet::all_of(&self.core.db, &self.agent.holder.id).await?;
        wallets.retain(|wallet| {
            self.agent.policy.wallets.contains(&wallet.id) && only.as_ref().is_none_or(|id| *id == wallet.id)
        });
        Ok(wallets)
    }

    pub(crate) fn wallet_to_pay_from(&self, named: Option<&str>) -> Result<WalletId> {
        let allowed = &self.agent.policy.wallets;
        let choices = || allowed.iter().map(WalletId::as_str).collect::<Vec<_>>().join(", ");
        match (named.map(WalletId::from), allowed.first()) {
            (_, None) => Err(Error::Invalid(format!(
                "This agent has no wallet. The card holder can give it one at {}.",
                self.settings().public_url.policy_page(&self.agent.id)
            ))),
            (Some(id), _) if allowed.contains(&id) => Ok(id),
            (None, Some(only)) if allowed.len() == 1 => Ok(only.clone()),
            _ => Err(Error::Invalid(format!("Set walletId to one of this agent's wallets: {}.", choices()))),
        }
    }

    /// All the agent's networks, or only the one named.
    pub fn networks(&self, only: Option<&str>) -> Result<Vec<&Network>> {
        let is_allowed = |network: &&Network| self.agent.policy.networks.contains(&network.id);
        match only.map(|name| self.network_called(name)).transpose()? {
            Some(network) if is_allowed(&network) => Ok(vec![network]),
            Some(network) => Err(Error::Invalid(format!("This agent may not use {}.", network.name))),
            None => Ok(self.settings().networks.iter().filter(is_allowed).collect()),
        }
    }

    pub(crate) fn network_to_send_on(&self, named: Option<&str>) -> Result<&Network> {
        match (named, self.networks(None)?.as_slice()) {
            (Some(name), _) => self.network_called(name),
            (None, [only]) => Ok(only),
            (None, allowed) => {
                let choices: Vec<_> = allowed.iter().map(|network| network.slug).collect();
                Err(Error::Invalid(format!(
                    "Set network to one of this agent's networks: {}.",
                    choices.join(", ")
                )))
            }
        }
    }

    pub(crate) fn network_called(&self, name: &str) -> Result<&Network> {
        let networks = &self.settings().networks;
        networks.called(name).ok_or_else(|| {
            let choices: Vec<_> = networks.iter().map(|network| network.slug).collect();
            Error::Invalid(format!(
                "This server has no network “{}”. It has: {}.",
                sanitize::line(name, 60),
                choices.join(", ")
            ))
        })
    }
}
