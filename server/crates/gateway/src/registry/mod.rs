//! Masumi's registry of agents. Anyone can add to it, so all its text is a stranger's.

mod search;
mod verify;

use purser_domain::network::{Family, Network};
pub use search::{Listing, RegistrySettings, Search};
pub use verify::{Finding, Verification};
pub(crate) use verify::{check_sale, objection};

use crate::{AgentHandle, Error, Result};

impl AgentHandle {
    fn cardano_network(&self, named: Option<&str>) -> Result<&Network> {
        let mut networks = self.networks(named)?;
        networks.retain(|network| matches!(network.family, Family::Cardano { .. }));
        match networks.as_slice() {
            [only] => Ok(only),
            [] => Err(Error::invalid(
                "The registry is on Cardano. This needs a Cardano network that this agent may use.",
            )),
            _ => Err(Error::invalid("Set network to cardano or cardano-preprod.")),
        }
    }
}
