//! Uniswap v3: the best way through one pool or two, and the call that takes it.

use alloy::{
    primitives::{Address as Contract, U160, U256, aliases::U24},
    sol,
    sol_types::SolCall,
};
use futures::future::try_join_all;
use purser_domain::{
    address::Address,
    exchanges::Uniswap,
    money::{Amount, Units},
    network::{Asset, Network},
    route::Pool,
    terms::Transfer,
    time::Timestamp,
};

use super::Call;
use crate::{Chain, ChainError};

const FEE_TIERS: [u32; 4] = [100, 500, 3000, 10_000];
/// What a swap needs beside its pools.
const ROUTER_GAS: u64 = 150_000;
/// The router reads this recipient as itself.
const ROUTER_ITSELF: Contract = Contract::with_last_byte(2);

sol! {
    struct Quoting { address tokenIn; address tokenOut; uint256 amountIn; uint24 fee; uint160 sqrtPriceLimitX96; }
    struct Swapping { bytes path; address recipient; uint256 amountIn; uint256 amountOutMinimum; }

    function quoteExactInputSingle(Quoting params)
        returns (uint256 amountOut, uint160 priceAfter, uint32 ticksCrossed, uint256 gasEstimate);
    function exactInput(Swapping params) returns (uint256);
    function unwrapWETH9(uint256 amountMinimum, address recipient);
    function refundETH();
    function multicall(uint256 deadline, bytes[] data) returns (bytes[]);
}

#[derive(Clone, Debug)]
pub struct Quoted {
    pub out: Units,
    pub pools: Vec<Pool>,
    pub gas: u64,
}

fn token(uniswap: Uniswap, asset: &Asset) -> Contract {
    asset.token.as_ref().and_then(|token| token.contract.evm()).unwrap_or(uniswap.wrapped)
}

/// `so_far` continued through the fee tier that gives the most.
async fn extend(
    chain: &dyn Chain,
    quoter: Contract,
    so_far: &Quoted,
    [from, to]: [Contract; 2],
) -> Result<Option<Quoted>, ChainError> {
    let through = |fee: u32| async move {
        let params = Quoting {
            tokenIn: from,
            tokenOut: to,
            amountIn: U256::from(so_far.out.0),
            fee: U24::saturating_from(fee),
            sqrtPriceLimitX96: U160::ZERO,
        };
        let answer = chain
            .view((quoter, U256::ZERO, quoteExactInputSingleCall { params }.abi_encode().into()), None)
            .await?;
        let quote = answer.and_then(|answer| quoteExactInputSingleCall::abi_decode_returns(&answer).ok());
        Ok::<_, ChainError>(quote.and_then(|quote| {
            Some(Quoted {
                out: Units(quote.amountOut.try_into().ok()?),
                pools: [so_far.pools.as_slice(), &[Pool { fee, token: Address::Evm(to) }]].concat(),
                gas: so_far.gas.checked_add(quote.gasEstimate.try_into().ok()?)?,
            })
        }))
    };
    Ok(try_join_all(FEE_TIERS.map(through)).await?.into_iter().flatten().max_by_key(|quoted| quoted.out))
}

/// `None` if no pool joins the two, directly or through another of the network's assets.
pub async fn quote(
    chain: &dyn Chain,
    network: &Network,
    [from, to]: [&Asset; 2],
    units: Units,
) -> Result<Option<Quoted>, ChainError> {
    let Some(uniswap) = network.uniswap() else { return Ok(None) };
    let (from, to, start) = (
        token(uniswap, from),
        token(uniswap, to),
        &Quoted { out: units, pools: Vec::new(), gas: ROUTER_GAS },
    );
    let ways = network.assets.iter().map(|asset| token(uniswap, asset)).filter(|via| *via != from).map(
        |via| async move {
            match extend(chain, uniswap.quoter, start, [from, via]).await? {
                Some(first) if via != to => extend(chain, uniswap.quoter, &first, [via, to]).await,
                direct => Ok(direct),
            }
        },
    );
    // A second pool costs gas, so it must give a thousandth more.
    let net =
        |quoted: &Quoted| if quoted.pools.len() > 1 { quoted.out.scaled(999, 1000) } else { quoted.out };
    Ok(try_join_all(ways.collect::<Vec<_>>()).await?.into_iter().flatten().max_by_key(net))
}

pub(super) fn swap_call(
    network: &Network,
    transfer: &Transfer,
    least: &Amount,
    pools: &[Pool],
    deadline: Timestamp,
) -> Option<Call> {
    let (uniswap, wallet) = (network.uniswap()?, transfer.payer.evm()?);
    let (from, to) = (network.asset(&transfer.amount.symbol)?, network.asset(&least.symbol)?);
    let (amount, least) = (U256::from(transfer.amount.units.0), U256::from(least.units.0));
    let mut path = token(uniswap, from).to_vec();
    for pool in pools {
        path.extend(
            U24::saturating_from(pool.fee)
                .to_be_bytes::<3>()
                .into_iter()
                .chain(pool.token.evm()?.into_array()),
        );
    }
    path.ends_with(token(uniswap, to).as_slice()).then_some(())?;
    let recipient = if to.token.is_some() { wallet } else { ROUTER_ITSELF };
    let calls = [
        Some(
            exactInputCall {
                params: Swapping { path: path.into(), recipient, amountIn: amount, amountOutMinimum: least },
            }
            .abi_encode(),
        ),
        to.token.is_none().then(|| unwrapWETH9Call { amountMinimum: least, recipient: wallet }.abi_encode()),
        // A pool that runs dry takes less than it was sent.
        from.token.is_none().then(|| refundETHCall {}.abi_encode()),
    ];
    let all = multicallCall {
        deadline: U256::from(deadline.seconds()),
        data: calls.into_iter().flatten().map(Into::into).collect(),
    };
    Some((uniswap.router, if from.token.is_none() { amount } else { U256::ZERO }, all.abi_encode().into()))
}
