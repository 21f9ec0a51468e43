import { createRequire } from 'node:module';
import { type Abi, type Address, type Hex, maxUint256, zeroAddress } from 'viem';
import type { Anvil } from './anvil.ts';
import { standIn } from './solidity.ts';

/** Base Sepolia's. */
export const ROUTER = '0x94cC0AaC535CCDB3C01d6787D6413C739ae12bc4';
const QUOTER = '0xC5290058841028F1614F3A6F0F5816cAd0df5E27';
export const WRAPPED = '0x4200000000000000000000000000000000000006';

const artifact = (npmPackage: string, name: string, folder = '') =>
  createRequire(import.meta.url)(
    `@uniswap/${npmPackage}/artifacts/contracts/${folder}${name}.sol/${name}.json`,
  ) as { abi: Abi; bytecode: Hex };
const MANAGER = artifact('v3-periphery', 'NonfungiblePositionManager');
const SWAP_ROUTER = artifact('swap-router-contracts', 'SwapRouter02');

/** Uniswap v3's own contracts, from their npm packages, at the addresses that Purser knows. */
export class Uniswap {
  private readonly anvil: Anvil;
  private readonly manager: Address;

  private constructor(anvil: Anvil, manager: Address) {
    this.anvil = anvil;
    this.manager = manager;
  }

  static async place(anvil: Anvil): Promise<Uniswap> {
    const deploy = ({ abi, bytecode }: typeof MANAGER, ...args: unknown[]) =>
      anvil.deploy(bytecode, abi, args);
    const copy = async (from: Address, address: Address) =>
      anvil.admin.setCode({ address, bytecode: (await anvil.admin.getCode({ address: from })) ?? '0x' });
    await anvil.admin.setCode({ address: WRAPPED, bytecode: standIn('StandIns.sol', 'Wrapped').runtime });
    const factory = await deploy(artifact('v3-core', 'UniswapV3Factory'));
    const manager = await deploy(MANAGER, factory, WRAPPED, zeroAddress);
    await copy(await deploy(artifact('v3-periphery', 'QuoterV2', 'lens/'), factory, WRAPPED), QUOTER);
    await copy(await deploy(SWAP_ROUTER, zeroAddress, factory, manager, WRAPPED), ROUTER);
    return new Uniswap(anvil, manager);
  }

  /** The two amounts set its price. */
  async addPool(fee: number, ...sides: [[Address, bigint], [Address, bigint]]): Promise<void> {
    const { anvil, manager } = this;
    const [[token0, amount0], [token1, amount1]] = sides.sort(([a], [b]) => (BigInt(a) < BigInt(b) ? -1 : 1));
    const recipient = anvil.admin.account.address;
    for (const [token, amount] of sides.filter(([token]) => token !== WRAPPED)) {
      await anvil.send(token, 'mint', recipient, amount);
      await anvil.send(token, 'approve', manager, amount);
    }
    const price = BigInt(Math.sqrt(Number(amount1) / Number(amount0)) * 2 ** 96);
    await anvil.write(MANAGER.abi, manager, 'createAndInitializePoolIfNecessary', [
      token0,
      token1,
      fee,
      price,
    ]);
    const position = {
      token0,
      token1,
      fee,
      tickLower: -886_800,
      tickUpper: 886_800,
      amount0Desired: amount0,
      amount1Desired: amount1,
      amount0Min: 0n,
      amount1Min: 0n,
      recipient,
      deadline: maxUint256,
    };
    await anvil.write(
      MANAGER.abi,
      manager,
      'mint',
      [position],
      sides.find(([token]) => token === WRAPPED)?.[1],
    );
  }

  /** Readies a stranger's large trade. Called, it sends that with a tip that puts it first in its block. */
  async stranger(
    fee: number,
    tokenIn: Address,
    tokenOut: Address,
    amountIn: bigint,
  ): Promise<() => Promise<Hex>> {
    const { admin } = this.anvil;
    await this.anvil.send(tokenIn, 'mint', admin.account.address, amountIn);
    await this.anvil.send(tokenIn, 'approve', ROUTER, amountIn);
    const trade = {
      tokenIn,
      tokenOut,
      fee,
      recipient: admin.account.address,
      amountIn,
      amountOutMinimum: 0n,
      sqrtPriceLimitX96: 0n,
    };
    const price = { gas: 1_000_000n, maxFeePerGas: 10n ** 12n, maxPriorityFeePerGas: 10n ** 11n };
    return () =>
      admin.writeContract({
        abi: SWAP_ROUTER.abi,
        address: ROUTER,
        functionName: 'exactInputSingle',
        args: [trade],
        ...price,
      });
  }
}
