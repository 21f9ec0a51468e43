//! Loads the part of the books that a batch of commands needs.

use std::collections::BTreeSet;

use purser_domain::{
    B256,
    ids::{AgentId, PassId, RequestId},
    network::Realm,
    request::Request,
    terms::{Purpose, Terms},
};

use super::{
    Candidate, Change, Command, Locked,
    acquaintances::Facts,
    books::Books,
    budgets, holdings, leases,
    memory::Memory,
    nonces,
    requests::{self, key_id},
};
use crate::{
    Result, agents,
    db::{Tx, sql},
    gateway::Core,
    passes::Pass,
    sales::{Tills, Wanted},
};

/// What must be loaded to judge requests, or to move their money.
#[derive(Default)]
pub(super) struct Needs {
    totals: bool,
    nonces: bool,
    agents: BTreeSet<AgentId>,
    passes: BTreeSet<PassId>,
    facts: BTreeSet<String>,
}

impl Needs {
    pub fn judging<'t>(
        &mut self,
        agent: &Option<AgentId>,
        purpose: &Purpose,
        terms: impl IntoIterator<Item = &'t Terms>,
    ) {
        self.totals = true;
        self.agents.extend(agent.clone());
        self.passes.extend(purpose.pass().cloned());
        self.facts.extend(terms.into_iter().flat_map(|terms| Facts::of(purpose, &terms.transfer).into_all()));
    }
}

fn needs_claims(command: &Command) -> bool {
    let quote = match command {
        Command::Open(opening) => opening.quote.as_ref(),
        Command::Change(_, change) if matches!(**change, Change::Transact(_) | Change::SignLeg(..)) => {
            return true;
        }
        Command::Change(_, change) if let Change::Proceed(quote) = &**change => Some(quote),
        _ => None,
    };
    quote
        .iter()
        .flat_map(|quote| &quote.candidates)
        .flat_map(|candidate| &candidate.signable)
        .any(|signable| signable.draft.is_some())
}

pub(super) fn terms_of(candidates: &[Candidate]) -> impl Iterator<Item = &Terms> {
    candidates.iter().map(|candidate| &candidate.terms)
}

impl<'a> Books<'a> {
    pub async fn for_commands(
        core: &'a Core,
        lock: &mut Locked,
        memory: Memory,
        commands: &[Command],
    ) -> Result<Self> {
        let mut books = Self::new(core, lock.holder.clone(), lock.now, memory);
        books.load_requests(&mut lock.tx, commands).await?;

        let mut needs = Needs::default();
        for command in commands {
            match command {
                Command::Open(opening) => {
                    let candidates = opening.quote.iter().flat_map(|quote| terms_of(&quote.candidates));
                    needs.judging(&opening.ask.agent, &opening.ask.purpose, candidates);
                }
                Command::Reckon(reckoning) => {
                    needs.totals = true;
                    needs.agents.extend(reckoning.agents.iter().cloned());
                    needs.passes.extend(reckoning.passes.iter().cloned());
                }
                Command::RevokeAgent(agent) => {
                    needs.totals = true;
                    needs.agents.insert(agent.clone());
                    needs.passes.extend(
                        books.requests.values().filter_map(|request| request.ask.purpose.pass().cloned()),
                    );
                }
                Command::Change(id, change) => {
                    let Some(Request { ask, .. }) = books.requests.get(id) else { continue };
                    match &**change {
                        // These move no money.
                        Change::Answered(..) | Change::Broadcast(_) | Change::Escrow(_) => {}
                        Change::Approve(approving) => {
                            needs.judging(&ask.agent, &ask.purpose, [&approving.candidate.terms])
                        }
                        Change::Transact(_) => {
                            needs.nonces = true;
                            needs.judging(&ask.agent, &ask.purpose, []);
                        }
                        Change::Proceed(quote) => {
                            needs.judging(&ask.agent, &ask.purpose, terms_of(&quote.candidates))
                        }
                        _ => needs.judging(&ask.agent, &ask.purpose, []),
                    }
                }
            }
        }
        books.load_standing(&mut lock.tx, needs).await?;
        books.load_tills(&mut lock.tx, commands).await?;
        if commands.iter().any(needs_claims) {
            let claims = sql!(
                "SELECT claim FROM claims WHERE holder_id = $1 AND expires_at > $2",
                &books.holder.id,
                books.now
            );
            books.claims = claims.all::<String>(&mut lock.tx).await?.into_iter().collect();
        }
        Ok(books)
    }

    /// Locks the merchant of every sale that the batch could change.
    async fn load_tills(&mut self, tx: &mut Tx, commands: &[Command]) -> Result<()> {
        let openings = || {
            commands
                .iter()
                .filter_map(|command| if let Command::Open(opening) = command { Some(opening) } else { None })
        };
        let asks =
            self.requests.values().map(|request| &request.ask).chain(openings().map(|opening| &opening.ask));
        let wanted = Wanted {
            sales: asks
                .filter_map(|ask| ask.purpose.sale())
                .map(|sale| (sale.merchant, sale.id.clone()))
                .collect(),
            replays: openings().filter_map(|opening| Some(opening.errand.as_ref()?.replay())).collect(),
        };
        self.tills = Tills::lock(tx, wanted, self.now).await?;
        Ok(())
    }

    /// The requests that commands name, and the earlier ones that a new request might be a retry of.
    async fn load_requests(&mut self, tx: &mut Tx, commands: &[Command]) -> Result<()> {
        let (mut ids, mut openings, mut needs_waiting) = (BTreeSet::new(), Vec::new(), false);
        for command in commands {
            match command {
                Command::Open(opening) => {
                    needs_waiting |= opening.ask.agent.is_none() && !opening.repeat;
                    openings.push(opening);
                }
                Command::Change(id, change) => {
                    ids.insert(id.clone());
                    // A lease also covers requests that are already waiting.
                    needs_waiting |=
                        matches!(&**change, Change::Approve(approving) if approving.approval.lease.is_some());
                }
                Command::RevokeAgent(_) => needs_waiting = true,
                Command::Reckon(..) => {}
            }
        }
        if needs_waiting {
            self.keep(requests::waiting(&mut *tx, &self.holder.id).await?);
        }
        if !openings.is_empty() {
            let keys = openings.iter().map(|opening| key_id(opening.ask.agent.as_ref(), &opening.ask.key));
            let asks = || openings.iter().filter(|opening| !opening.repeat).map(|opening| &opening.ask);
            let query = sql!(
                "SELECT id, request_id, arguments_hash FROM request_keys WHERE id IN (..)
                 UNION ALL SELECT NULL, MAX(id), fingerprint FROM requests
                 WHERE absorbs_retries_until > $1 AND agent_id IN (..) AND fingerprint IN (..) GROUP BY agent_id, fingerprint",
                self.now
            )
.list(keys)
.list(asks().flat_map(|ask| &ask.agent).collect::<BTreeSet<_>>())
.list(asks().map(|ask| ask.purpose.fingerprint()));
            for (key, request, arguments) in query.all::<(Option<String>, RequestId, B256)>(&mut *tx).await? {
                ids.insert(request.clone());
                self.keys.extend(key.map(|key| (key, (request, arguments))));
            }
        }
        self.requests.extend(ids.iter().filter_map(|id| self.unanswered.remove_entry(id)));
        ids.retain(|id| !self.requests.contains_key(id));
        if !ids.is_empty() {
            let query =
                sql!("SELECT document FROM requests WHERE holder_id = $1 AND id IN (..)", &self.holder.id)
                    .list(&ids);
            self.keep(requests::select(query, tx).await?);
        }
        Ok(())
    }

    fn keep(&mut self, requests: Vec<Request>) {
        self.requests.extend(requests.into_iter().map(|request| (request.id().clone(), request)));
    }

    pub async fn load_standing(&mut self, tx: &mut Tx, needs: Needs) -> Result<()> {
        if !needs.totals {
            return Ok(());
        }
        let agents: Vec<_> = needs.agents.iter().filter(|id| !self.agents.contains_key(*id)).collect();
        if !agents.is_empty() {
            let query =
                sql!(agents::query!("a.holder_id = $1 AND a.id IN (..)"), &self.holder.id).list(agents);
            self.agents.extend(
                agents::select(query, &mut *tx).await?.into_iter().map(|agent| (agent.id.clone(), agent)),
            );
        }
        for id in &needs.passes {
            self.passes.insert(id.clone(), Pass::load(&mut *tx, &self.holder.id, id).await?);
        }
        let scopes = needs
            .agents
            .iter()
            .map(AgentId::as_str)
            .chain(needs.passes.iter().map(PassId::as_str))
            .chain([self.holder.id.as_str()]);
        let scopes: Vec<_> =
            scopes.filter(|scope| !self.budgets.contains_key(&((*scope).to_owned(), Realm::Main))).collect();
        if !scopes.is_empty() {
            self.budgets.extend(budgets::load(&mut *tx, &scopes, self.now).await?);
        }
        if !std::mem::replace(&mut self.has_holdings, true) {
            self.holdings = holdings::load(&mut *tx, &self.holder.id).await?;
        }
        if self.holder.leases_until > self.now {
            self.leases = leases::current(&mut *tx, &self.holder.id, self.now)
                .await?
                .into_iter()
                .map(|lease| (lease.id.clone(), lease))
                .collect();
        }
        if needs.nonces {
            self.nonces = nonces::load(tx, &self.holder.id, self.now).await?;
        }
        if needs.facts.is_empty() {
            return Ok(());
        }
        if !std::mem::replace(&mut self.has_waiting, true) {
            let waiting = sql!(
                "SELECT agent_id, COUNT(*) FROM requests WHERE holder_id = $1 AND waits_until IS NOT NULL GROUP BY agent_id",
                &self.holder.id
            );
            let count = |(agent, count): (_, i64)| (agent, u32::try_from(count).unwrap_or(u32::MAX));
            self.waiting = waiting.all(&mut *tx).await?.into_iter().map(count).collect();
        }
        let facts: Vec<String> = needs.facts.into_iter().filter(|fact| !self.known.contains(fact)).collect();
        for facts in facts.chunks(256) {
            let query =
                sql!("SELECT fact FROM acquaintances WHERE holder_id = $1 AND fact IN (..)", &self.holder.id);
            self.known.extend(query.list(facts.iter().map(String::as_str)).all::<String>(&mut *tx).await?);
        }
        Ok(())
    }
}
