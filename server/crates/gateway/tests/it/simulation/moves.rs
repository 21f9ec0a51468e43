//! What agents, the holder and the outside world can do next. Calls into the gateway run as tasks, interleaved.

use std::time::Duration;

use purser_domain::{
    money::Micros,
    policy::{Controls, LeaseTerms, Limit, Mode, Policy},
    request::Request,
    terms::Purpose,
};
use purser_gateway::{
    Result,
    holders::Proof,
    payments::{Call, Purchase},
    transfers::{Instruction, Order},
};

use super::{
    Stage,
    model::{Rules, Wish, payee_of_wish},
};
use crate::world::{Manner, network, order, purchase, under};

const PRICES: [&str; 4] = ["0.5", "1", "1.5", "3.5"];

pub fn wish_of(request: &Request, wishes: usize) -> usize {
    match &request.ask.purpose {
        Purpose::X402 { url, .. } => url.rsplit('?').next().unwrap().parse().unwrap(),
        _ => {
            (0..wishes).find(|wish| request.terms().unwrap().transfer.payee == payee_of_wish(*wish)).unwrap()
        }
    }
}

impl Stage {
    pub fn random_rules(&self) -> Rules {
        let dice = &self.dice;
        Rules {
            spending: !dice.one_in(20),
            autonomous: !dice.one_in(3),
            per_payment: dice.pick(&[3, 5, 5]).unwrap() * 1_000_000,
            per_day: dice.pick(&[4, 7, 10]).unwrap() * 1_000_000,
        }
    }

    pub fn policy(&self, rules: Rules) -> Policy {
        let micros = |units: u128| Micros::new(units as i64).unwrap();
        let mode = if rules.autonomous { Mode::Autonomous } else { Mode::AlwaysAsk };
        Policy {
            spending: rules.spending,
            mode,
            per_payment: micros(rules.per_payment),
            per_day: micros(rules.per_day),
            ..self.base_policy.clone()
        }
    }

    /// A refusal or an error is as good an outcome as any: the model judges only what gets signed.
    pub async fn act(self) -> Result<()> {
        let agent = self.dice.below(self.agents.len());
        let is_frozen = self.holder_is_frozen();
        match self.dice.below(100) {
            _ if is_frozen && self.dice.one_in(4) => self.toggle_freeze().await,
            0..24 => {
                let wish = self.new_wish(agent);
                self.ask(wish, 0).await
            }
            24..34 => self.retry().await,
            34..48 => self.answer().await,
            48..68 => self.gateway.workers().run_jobs_once().await.map(drop),
            68..88 => {
                drop(self.gateway.workers().watch_once(&network().id).await);
                Ok(())
            }
            88..94 => self.edit_policy(agent).await,
            94..96 => self.tighten(agent).await,
            96..99 => self.toggle_freeze().await,
            _ => self.revoke(agent).await,
        }
    }

    fn holder_is_frozen(&self) -> bool {
        self.model.lock().freezes.last().is_some_and(|(_, end)| end.is_none())
    }

    fn new_wish(&self, agent: usize) -> usize {
        let mut model = self.model.lock();
        let wish = Wish {
            agent,
            is_transfer: self.dice.one_in(3),
            price: self.dice.pick(&PRICES).unwrap(),
            began: model.tick,
            keys: 1,
            approvals: Vec::new(),
        };
        model.wishes.push(wish);
        model.wishes.len() - 1
    }

    async fn ask(&self, wish: usize, key: usize) -> Result<()> {
        let (agent, is_transfer, price) = {
            let wish = &self.model.lock().wishes[wish];
            (wish.agent, wish.is_transfer, wish.price)
        };
        let Some(agent) = self.gateway.visitor().authenticate_agent(&self.agents[agent].1).await? else {
            return Ok(());
        };
        let key = format!("{wish}-{key}");
        if is_transfer {
            let order = Order { to: payee_of_wish(wish).to_string(), ..order(price, "USDC") };
            return agent.send(order, Instruction { repeat: false, ..under(&key) }).await.map(drop);
        }
        let call = Call::new(&format!("https://seller.test/{price}?{wish}"), None, [].into(), None)?;
        agent.pay(Purchase { call, repeat: false, ..purchase(price, &key) }).await.map(drop)
    }

    async fn retry(&self) -> Result<()> {
        let (wish, key) = {
            let mut model = self.model.lock();
            let Some(wish) = self.dice.pick(&(0..model.wishes.len()).collect::<Vec<_>>()) else {
                return Ok(());
            };
            model.wishes[wish].keys += usize::from(self.dice.one_in(2));
            (wish, self.dice.below(model.wishes[wish].keys))
        };
        self.ask(wish, key).await
    }

    async fn answer(&self) -> Result<()> {
        let Some(listed) = self.dice.pick(&self.holder.inbox().await?) else { return Ok(()) };
        let id = listed.request.id();
        if self.dice.one_in(8) {
            return self.holder.decline(id, "").await.map(drop);
        }
        let review = self.holder.review(id).await?;
        let (Some(question), Some(terms)) = (review.question, review.report.request.terms()) else {
            return Ok(());
        };
        let lease = self.dice.one_in(6).then(|| LeaseTerms { total: Micros::whole(6), seconds: 600 });
        {
            let mut model = self.model.lock();
            let wish = wish_of(&listed.request, model.wishes.len());
            model.wishes[wish].approvals.push((terms.transfer.payee, terms.transfer.amount.units.0));
            let agent = model.wishes[wish].agent;
            model.agents[agent].leased_payees.extend(lease.map(|_| terms.transfer.payee));
        }
        self.holder.approve(id, question.digest, lease, Proof::TestControl).await.map(drop)
    }

    async fn edit_policy(&self, agent: usize) -> Result<()> {
        let (id, rules) = (&self.agents[agent].0, self.random_rules());
        if std::mem::replace(&mut self.model.lock().agents[agent].is_being_edited, true) {
            return Ok(());
        }
        self.model.lock().agents[agent].rules.push((rules, None));
        let revision = self.holder.agent(id).await?.policy_revision;
        let edited = self.holder.set_policy(id, revision, &self.policy(rules), Proof::TestControl).await;
        let mut model = self.model.lock();
        let (tick, agent) = (model.tick, &mut model.agents[agent]);
        agent.is_being_edited = false;
        edited.map(|()| {
            agent.rules.iter_mut().rev().skip(1).for_each(|(_, until)| *until = until.or(Some(tick)))
        })
    }

    async fn tighten(&self, agent: usize) -> Result<()> {
        let Some(handle) = self.gateway.visitor().authenticate_agent(&self.agents[agent].1).await? else {
            return Ok(());
        };
        handle.tighten(Limit::PerDay, Micros::whole(5)).await?;
        let mut model = self.model.lock();
        let tick = model.tick;
        model.agents[agent].tightened_per_day.push((tick, 5_000_000));
        Ok(())
    }

    /// Freezes for a while. Only one such call is under way at a time, in any one process.
    async fn toggle_freeze(&self) -> Result<()> {
        let Ok(_alone) = self.freezing.try_lock() else { return Ok(()) };
        let (now, frozen) = (self.holder.now(), !self.holder_is_frozen());
        self.model.lock().freezes.iter_mut().for_each(|(_, end)| *end = end.or(Some(now)));
        self.holder.change_controls(|controls| Controls { frozen, ..controls }, Proof::TestControl).await?;
        let mut model = self.model.lock();
        let start = (model.tick, self.holder.now());
        model.freezes.extend(frozen.then_some((start, None)));
        Ok(())
    }

    async fn revoke(&self, agent: usize) -> Result<()> {
        self.holder.revoke_agent(&self.agents[agent].0).await?;
        let mut model = self.model.lock();
        let done = (model.tick, self.holder.now());
        model.agents[agent].revoked.get_or_insert(done);
        Ok(())
    }

    pub fn heal(&self) {
        self.outside.seller.state().manner = Manner::Honest;
        let mut chain = self.outside.chain.state();
        (chain.is_down, chain.lag, chain.hides_logs, chain.seconds_behind, chain.market.base_fee) =
            (false, 0, false, 0, 100_000_000);
    }

    /// Time, blocks, and every kind of trouble. Calls that are parked meanwhile are stalled by it.
    pub fn disturb(&self) {
        let (dice, outside) = (&self.dice, &self.outside);
        let (chain, seller) = (&outside.chain, &outside.seller);
        let waiting = (chain.state().broadcast.clone(), seller.signatures());
        match dice.below(112) {
            100.. => self.heal(),
            0..30 => {
                outside
                    .clock
                    .advance(Duration::from_secs(dice.pick(&[1, 2, 5, 16, 31, 31, 70, 110, 700]).unwrap()));
                chain.mine(dice.pick(&[1, 2, 4, 10]).unwrap());
            }
            30..32 => {
                outside.clock.advance(Duration::from_secs(dice.pick(&[40_000, 86_000, 90_000]).unwrap()));
                chain.mine(1);
            }
            32..44 => chain.include_waiting(),
            44..52 => drop(dice.pick(&waiting.0).filter(|sent| chain.include(sent))),
            52..62 => drop(dice.pick(&waiting.1).filter(|signed| chain.collect(signed))),
            62..68 => chain.reorganise(1 + dice.below(6) as u64),
            68..78 => {
                seller.state().manner = dice
                    .pick(&[
                        Manner::Honest,
                        Manner::Honest,
                        Manner::Hoards,
                        Manner::Hoards,
                        Manner::HangsUp,
                        Manner::Lies,
                        Manner::Down,
                    ])
                    .unwrap()
            }
            78..81 => seller.state().price = dice.pick(&PRICES).filter(|_| dice.one_in(2)),
            81..85 => chain.state().is_down = dice.one_in(4),
            85..89 => chain.state().lag = dice.pick(&[0, 0, 2, 9]).unwrap(),
            89..92 => chain.state().hides_logs = dice.one_in(3),
            92..95 => chain.state().seconds_behind = dice.pick(&[0, 0, 45, 90, 300]).unwrap(),
            95..98 => chain.state().market.base_fee = dice.pick(&[1, 1, 2, 5]).unwrap() * 100_000_000,
            _ => chain.state().reverts = dice.one_in(3),
        }
    }
}
