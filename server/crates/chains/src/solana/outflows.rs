//! What left a wallet, from the balances before and after each transaction that names it.

use purser_domain::{address::Address, money::Units, network::Asset, time::Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Solana, following::PAGE};
use crate::{
    ChainError,
    outflows::{Outflow, patiently},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    signature: String,
    slot: u64,
    block_time: Option<u64>,
}

/// `when` is `pre` or `post`. The wallet's SOL can only fall in a transaction whose fee it pays, where it comes first.
fn balance(seen: &Value, when: &str, owner: &str, asset: &Asset) -> u128 {
    let list =
        |name| seen.pointer(&format!("/meta/{when}{name}")).and_then(Value::as_array).into_iter().flatten();
    let text = |value: &Value, pointer| {
        value.pointer(pointer).and_then(Value::as_str).map(str::to_owned).unwrap_or_default()
    };
    match asset.mint {
        Some(mint) => list("TokenBalances")
            .filter(|each| text(each, "/owner") == owner && text(each, "/mint") == mint)
            .flat_map(|each| text(each, "/uiTokenAmount/amount").parse::<u64>())
            .map(u128::from)
            .sum(),
        None if text(seen, "/transaction/message/accountKeys/0") == owner => {
            list("Balances").next().and_then(Value::as_u64).unwrap_or_default().into()
        }
        None => 0,
    }
}

impl Solana {
    pub(crate) async fn outflows(
        &self,
        owner: Address,
        since: Timestamp,
    ) -> Result<Vec<Outflow>, ChainError> {
        let (mut all, mut before, name) = (Vec::new(), None, owner.to_string());
        loop {
            let query = json!([owner, { "commitment": "finalized", "limit": PAGE, "before": before }]);
            let mut page: Vec<Listed> =
                patiently(|| self.call("getSignaturesForAddress", query.clone())).await?;
            page.retain(|listed| listed.block_time.is_none_or(|time| time >= since.seconds()));
            for Listed { signature, slot, .. } in &page {
                let seen: Value = patiently(|| self.read_transaction(signature)).await?;
                all.extend(self.network.assets.iter().filter_map(|asset| {
                    let lost = balance(&seen, "pre", &name, asset)
                        .checked_sub(balance(&seen, "post", &name, asset))
                        .filter(|lost| *lost > 0)?;
                    Some(Outflow {
                        transaction: signature.clone(),
                        block: *slot,
                        amount: asset.amount(Units(lost)),
                        payee: owner,
                        bound: None,
                    })
                }));
            }
            if page.len() < PAGE {
                return Ok(all);
            }
            before = page.pop().map(|oldest| oldest.signature);
        }
    }
}
