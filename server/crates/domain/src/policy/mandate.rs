//! An agent's standing.

use super::{Ceilings, Controls, PassRules, Policy, Protocol};
use crate::{
    money::Currency,
    network::Networks,
    reason::{Code, Reason, reasons},
    terms::{Purpose, Terms},
    time::Timestamp,
};

/// What an agent may do at all, before any amount is counted.
#[derive(Clone, Copy, Debug)]
pub struct Mandate<'a> {
    pub now: Timestamp,
    pub revoked: bool,
    pub policy: &'a Policy,
    /// For an agent key.
    pub pass: Option<PassRules>,
    pub controls: Controls,
    pub ceilings: &'a Ceilings,
    pub networks: &'a Networks,
    pub currency: Currency,
}

impl Mandate<'_> {
    /// The agent's standing. It is checked with every decision, and again at the moment of signing.
    pub fn objections(&self, purpose: &Purpose, terms: &Terms) -> Vec<Reason> {
        if purpose.is_remedy() {
            return Vec::new();
        }
        let Self { policy, ceilings, .. } = self;
        let (transfer, pays) = (&terms.transfer, !purpose.is_own_move());
        let network = terms.networks().find(|network| !policy.networks.contains(network));
        // A key can do only one thing, so its policy lists no protocols.
        let protocol = terms
            .protocols(purpose)
            .find(|protocol| self.pass.is_none() && !policy.protocols.contains(protocol));
        let mut symbols = terms
            .legs()
            .iter()
            .flat_map(|leg| [leg.transfer.amount.symbol.clone(), leg.remainder().symbol])
            .chain([transfer.amount.symbol.clone()]);
        let symbol =
            ceilings.assets.as_ref().and_then(|assets| symbols.find(|symbol| !assets.contains(symbol)));
        let slippage = terms.route.as_ref().map_or(0, |route| route.slippage_bps);
        let most_slippage = policy.slippage_bps.min(ceilings.slippage_bps);
        let payee = || purpose.payee_name().map_or_else(|| transfer.payee.to_string(), str::to_owned);
        let mut reasons = reasons! { self.controls.frozen => AccountFrozen("This account is frozen. The card holder can unfreeze it in Settings."); };
        if purpose.is_withdrawal() {
            return reasons;
        }
        reasons.extend(reasons! {
            self.revoked => AgentRevoked("This agent has been revoked. It must be connected again.");
            !policy.spending => SpendingOff("Spending is off for this agent. Switch it on in the agent's policy.");
            policy.expires_at.is_some_and(|expiry| expiry <= self.now)
                => PolicyExpired("This agent's policy has expired. Set a later end date in the policy.");
            self.pass.is_some_and(|pass| !pass.is_active(self.now))
                => PassInactive("This agent's pass is frozen, revoked or expired.");
            protocol.is_some() => ProtocolNotAllowed("This agent may not make {}. Allow them in its policy.", protocol.map_or("", Protocol::describe));
            slippage > most_slippage => SlippageLimit("This allows {slippage} basis points of slippage, and this agent may allow {most_slippage}. Ask again with less.");
            !policy.wallets.contains(&transfer.wallet)
                => WalletNotAllowed("This agent may not use that wallet. Add the wallet to its policy.");
            network.is_some() => NetworkNotAllowed("This agent may not use {}. Add the network to its policy.", self.networks.name_of(network.unwrap_or(&transfer.network)));
            pays && !policy.payees.allow(transfer.payee, purpose)
                => PayeeNotAllowed("{} is not among this agent's payees. Add it to the policy, or allow any payee.", payee());
            pays && !ceilings.payees.allow(transfer.payee, purpose)
                => CeilingPayee("{} is not among the payees that this server allows. Only its operator can add one.", payee());
            symbol.is_some() => CeilingAsset("This server does not allow payments in {}. Only its operator can change that.", symbol.unwrap_or_default());
        });
        reasons
    }
}
