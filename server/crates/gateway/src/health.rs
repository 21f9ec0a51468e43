//! What an operator asks of a server: whether it is ready, what it is doing, and what is wrong with it.

use purser_domain::{
    money::Currency,
    network::{Network, Realm},
};

use crate::{
    Operator, Result, Visitor,
    db::sql,
    holders::{Holder, Provider},
    networks::MAX_SKEW,
};

pub struct Check {
    pub name: String,
    /// What is wrong, and how to mend it.
    pub fault: Option<String>,
    /// Worth knowing, but not the operator's to mend.
    pub note: Option<String>,
}

pub struct Workload {
    pub waiting_requests: i64,
    pub open_payments: i64,
    pub due_jobs: i64,
}

const LEAST_PAYMENTS_LEFT: u128 = 100;

fn check(name: impl Into<String>, fault: Option<String>) -> Check {
    Check { name: name.into(), fault, note: None }
}

impl Visitor {
    /// Fails unless the database answers.
    pub async fn check_ready(&self) -> Result<()> {
        sql!("SELECT id FROM instance").one::<i64>(&self.core.db).await.map(drop)
    }
}

impl Operator {
    pub async fn workload(&self) -> Result<Workload> {
        let counts = sql!(
            "SELECT (SELECT COUNT(*) FROM requests WHERE waits_until IS NOT NULL),
                (SELECT COUNT(*) FROM watches WHERE landed_block IS NULL) + (SELECT COUNT(*) FROM transactions WHERE landed_block IS NULL)
                    + (SELECT COUNT(*) FROM expiring WHERE landed_block IS NULL),
                (SELECT COUNT(*) FROM jobs WHERE run_at <= $1)",
            self.now()
        );
        let (waiting_requests, open_payments, due_jobs) = counts.one(&self.core.db).await?;
        Ok(Workload { waiting_requests, open_payments, due_jobs })
    }

    pub async fn is_reachable(&self, network: &Network) -> bool {
        match self.core.monitors.get(&network.id) {
            Some(monitor) => monitor.heads(self.now()).await.is_ok(),
            None => false,
        }
    }

    pub async fn diagnose(&self) -> Result<Vec<Check>> {
        let (db, host) = (&self.core.db, self.settings().public_url.host());
        let written = db.write(sql!("UPDATE instance SET id = id")).await;
        let made_for: Option<String> = sql!("SELECT passkey_host FROM instance").one(db).await?;
        let problems: Vec<String> =
            sql!("SELECT DISTINCT problem FROM devices WHERE problem IS NOT NULL AND is_dormant = 0 LIMIT 3")
                .all(db)
                .await?;
        let unheard: Vec<String> = sql!("SELECT name FROM holders WHERE id NOT IN (SELECT holder_id FROM devices WHERE sealed_channel IS NOT NULL) ORDER BY id LIMIT 10").all(db).await?;
        let fault = (!problems.is_empty()).then(|| format!("Some devices took no push: {} Check push_contact, and that this server can reach the internet.", problems.join(" ")));
        let note = (!unheard.is_empty()).then(|| {
            format!(
                "Nothing notifies {}. They can turn that on under Settings, Notifications.",
                unheard.join(", ")
            )
        });
        let push = Check { note, ..check("push", fault) };
        let database = written.err().map(|error| format!("{error} Free some space, or check database_url."));
        let passkeys = made_for.filter(|made_for| made_for != host).map(|made_for| format!("Passkeys were made for {made_for}, and do not work at {host}. Put public_url back, or run `purser holder recover` for each holder."));
        let mut checks = vec![check("database", database), check("passkey domain", passkeys), push];
        if let Some(provider) = &self.core.provider {
            checks.push(check("sign-in provider", self.provider_fault(provider).await));
        }
        let restoring = Holder::being_restored(&self.core).await?.len();
        checks.extend((restoring > 0).then(|| check("restore", Some(format!("{restoring} of the accounts still wait for the chains to be read. Keep the server running; its log names any endpoint that holds this up.")))));
        let networks = self.settings().networks.iter().map(|network| self.diagnose_network(network));
        for each in futures::future::join_all(networks.collect::<Vec<_>>()).await {
            checks.extend(each?);
        }
        Ok(checks)
    }

    async fn provider_fault(&self, provider: &Provider) -> Option<String> {
        if !provider.is_discoverable().await {
            return Some("Its configuration could not be read. Check openid.issuer, and that this server can reach it.".into());
        }
        self.settings()
            .allowed_emails
            .is_empty()
            .then(|| "It admits nobody. Add addresses to allowed_emails.".into())
    }

    async fn diagnose_network(&self, network: &Network) -> Result<Vec<Check>> {
        let (core, slug) = (&self.core, network.slug);
        let named = |what: &str, fault| check(format!("{slug} {what}"), fault);
        let Some(monitor) = core.monitors.get(&network.id) else { return Ok(Vec::new()) };
        let heads = match monitor.heads(self.now()).await {
            Ok(heads) => heads,
            Err(error) => {
                return Ok(vec![named(
                    "endpoint",
                    Some(format!(
                        "It cannot be used: {error}. Set networks.{slug}.rpc_url to one that serves {}.",
                        network.name
                    )),
                )]);
            }
        };
        let skew = monitor.skew(self.now(), &heads);
        let clock = (skew > MAX_SKEW).then(|| format!("This clock is {} seconds from the newest block's. Turn on NTP, or use an endpoint that is not behind.", skew.as_secs()));
        let mut checks = vec![named("endpoint", None), named("clock", clock)];
        for asset in &network.assets {
            if asset.token.is_some() {
                let fault = monitor.verify_domain(asset).await.err().map(|error| format!("Offers in it are refused, because {error}. Try another endpoint; if that fails too, report it."));
                checks.push(named(&format!("{} domain", asset.symbol), fault));
            }
            if network.realm == Realm::Main && asset.priced_as != "USD" {
                let fault = core.price(asset, Realm::Main, Currency::Usd).await.is_none().then(|| "No feed gives a current price. Turn on base or monad, whose feeds cover the most, and check its endpoint.".to_owned());
                checks.push(named(&format!("{} price", asset.symbol), fault));
            }
        }
        let has_merchants =
            sql!("SELECT COUNT(*) FROM merchants WHERE network = $1", &network.id).one(&core.db).await?;
        if has_merchants {
            let left = self
                .relayer_balance(&network.id)
                .await
                .ok()
                .and_then(|balance| balance.payments_left)
                .unwrap_or_default();
            let fault = (left < LEAST_PAYMENTS_LEFT).then(|| {
                format!(
                    "It has enough for {left} payments to merchants. Send the network's coin to {}.",
                    self.relayer_address()
                )
            });
            checks.push(named("relayer gas", fault));
        }
        Ok(checks)
    }
}
