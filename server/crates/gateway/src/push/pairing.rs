//! A native app trades a one-time code for a place among its holder's devices.

use purser_domain::{ids::DeviceId, intent::Intent, sanitize};
use serde::Serialize;

use super::{
    channel::Channel,
    devices,
    tickets::{self, Ticket},
};
use crate::{
    Error, HolderHandle, Result, Visitor,
    holders::{Link, Proof},
    ledger::Locked,
    secrets::Token,
};

const RENEWAL: &str = "push renewal";
const NO_APP: Error = Error::Conflict("This server has no native app set up.");
const DEAD: Error =
    Error::Denied("This pairing code has been used or has expired. Make a new one in Settings.");

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Paired {
    pub device_id: DeviceId,
    pub renewal_key: String,
}

/// Apple says not to count on a token's length.
fn app_channel(device_token: &str) -> Result<Channel> {
    let bytes = hex::decode(device_token.replace([' ', '<', '>'], "").trim()).ok();
    let bytes = bytes.filter(|bytes| (16..=256).contains(&bytes.len()));
    Ok(Channel::App(hex::encode(
        bytes.ok_or_else(|| Error::invalid("deviceToken must be the token's bytes in hexadecimal."))?,
    )))
}

impl HolderHandle {
    pub async fn pairing_code(&self, proof: Proof) -> Result<Token> {
        self.core.apns.as_ref().ok_or(NO_APP)?;
        self.prove(&Intent::PairApp, proof).await?;
        let mut tx = self.core.db.begin().await?;
        let code = Link::Pairing(self.holder.id.clone()).store(&self.core, &mut tx).await?;
        tx.commit().await.map(|()| code)
    }
}

impl Visitor {
    pub async fn pair_app(&self, code: &str, device_token: &str, name: &str) -> Result<Paired> {
        let (core, channel) = (&self.core, app_channel(device_token)?);
        let holder = match Link::find(core, code).await {
            Ok(Link::Pairing(holder)) => holder,
            Ok(_) | Err(Error::Denied(_)) => return Err(DEAD),
            Err(error) => return Err(error),
        };
        let mut lock = Locked::take(core, &holder).await?;
        Link::spend(&mut lock.tx, code).await?;
        let name = sanitize::name(name, 60).unwrap_or_else(|| "Native app".into());
        let device = devices::add(core, &mut lock, &channel, &name).await?;
        let renewal_key = core.vault.seal_text(RENEWAL, &Ticket { device: device.clone(), request: None })?;
        devices::commit(core, lock).await.map(|()| Paired { device_id: device, renewal_key })
    }

    pub async fn renew_app(&self, renewal_key: &str, device_token: &str) -> Result<()> {
        let (holder, ticket) = tickets::open(&self.core, RENEWAL, renewal_key).await?;
        devices::renew(&self.core, &holder, &ticket.device, &app_channel(device_token)?).await
    }
}
