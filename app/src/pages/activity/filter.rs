//! The search form, and what it asks for.

use leptos::prelude::*;
use purser_domain::time::DAY;
use purser_gateway::{
    Error,
    agents::Agent,
    payments::{Filter, Outcome},
};
use serde::Deserialize;

use crate::{
    islands::Look,
    ui::{Fold, LinkButton, Rows, Select, TextField, read_day},
};

const MAX_SEARCH_CHARS: usize = 200;
/// Each with its form value and its label.
const OUTCOMES: [(Outcome, &str, &str); 5] = [
    (Outcome::Paid, "paid", "Paid"),
    (Outcome::Open, "open", "Under way"),
    (Outcome::Undelivered, "undelivered", "Not delivered"),
    (Outcome::Refused, "refused", "Refused"),
    (Outcome::Unpaid, "unpaid", "Declined or lapsed"),
];

/// A field that is blank asks for nothing.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Asked {
    q: String,
    agent: String,
    outcome: String,
    from: String,
    to: String,
    pub before: String,
}

impl Asked {
    pub fn filter(&self) -> Result<Filter, Error> {
        if self.q.chars().count() > MAX_SEARCH_CHARS {
            return Err(Error::invalid("A search can be at most 200 characters."));
        }
        let outcome =
            OUTCOMES.into_iter().find(|(_, value, _)| value.eq_ignore_ascii_case(self.outcome.trim()));
        if outcome.is_none() && !self.outcome.is_empty() {
            return Err(Error::invalid("Outcome: choose paid, open, undelivered, refused or unpaid."));
        }
        Ok(Filter {
            words: self.q.clone(),
            agent: (!self.agent.is_empty()).then(|| self.agent.as_str().into()),
            outcome: outcome.map(|(outcome, ..)| outcome),
            from: read_day("From", &self.from)?,
            until: read_day("To", &self.to)?.map(|day| day + DAY),
        })
    }

    /// For a link to more of the same.
    pub fn query(&self) -> String {
        let fields = [
            ("q", &self.q),
            ("agent", &self.agent),
            ("outcome", &self.outcome),
            ("from", &self.from),
            ("to", &self.to),
        ];
        url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields.into_iter().filter(|(_, value)| !value.is_empty()))
            .finish()
    }

    pub fn form(&self, agents: &[Agent]) -> AnyView {
        let any = || [(String::new(), "Any".to_owned())].into_iter();
        let agents: Vec<_> =
            any().chain(agents.iter().map(|agent| (agent.id.to_string(), agent.name.clone()))).collect();
        let outcomes: Vec<_> =
            any().chain(OUTCOMES.map(|(_, value, label)| (value.to_owned(), label.to_owned()))).collect();
        let [q, agent, outcome, from, to] =
            [&self.q, &self.agent, &self.outcome, &self.from, &self.to].map(String::clone);
        let is_open = [&agent, &outcome, &from, &to].iter().any(|field| !field.is_empty());
        view! {
            <form role="search" action="/activity">
                <Rows>
                    <div class="flex items-center gap-2 p-2">
                        <input type="search" name="q" value=q aria-label="Search" placeholder="Site, agent, reason or amount" class="h-10 min-w-0 flex-1 rounded-lg bg-card px-2" />
                        <button class=Look::Small.classes()>"Search"</button>
                    </div>
                    <Fold label="Filters" is_row=true is_open>
                        <div class="flex gap-3">
                            <Select name="agent" label="Agent" options=agents chosen=agent />
                            <Select name="outcome" label="Outcome" options=outcomes chosen=outcome />
                        </div>
                        <div class="flex gap-3">
                            <TextField name="from" kind="date" label="From" value=from />
                            <TextField name="to" kind="date" label="To" value=to />
                        </div>
                        <div class="grid grid-cols-2 gap-3">
                            <LinkButton href="/activity" look=Look::Plain>"Clear"</LinkButton>
                            <button class=Look::Primary.classes()>"Apply"</button>
                        </div>
                    </Fold>
                </Rows>
            </form>
        }
        .into_any()
    }
}
