import { HTTPFacilitatorClient } from '@x402/core/server';
import type { PaymentPayload, PaymentRequirements } from '@x402/core/types';
import { ExactEvmScheme as BuyerScheme } from '@x402/evm/exact/client';
import { ExactEvmScheme as SellerScheme } from '@x402/evm/exact/server';
import { paymentMiddleware, x402ResourceServer } from '@x402/express';
import { wrapFetchWithPayment, x402Client } from '@x402/fetch';
import express from 'express';
import { type Hex, parseAbi } from 'viem';
import { generatePrivateKey, privateKeyToAccount } from 'viem/accounts';
import { MONAD_TESTNET, Monad } from '../rig/monad.ts';
import { RECIPIENT } from '../rig/purser.ts';
import { expect, test } from '../rig/test.ts';

const { network, usdc: asset } = MONAD_TESTNET;
const extra = { name: 'USDC', version: '2' };

test('stock x402 middleware uses Purser as its facilitator', async ({ stage, page, device }) => {
  const app = express();
  const origin = await stage.serve(app);
  const monad = await Monad.start(stage, page, await device(), `private_origins = ["${origin}"]`);
  const { server, shop, anvil } = monad;
  const payTo = shop.merchant.payoutAddress;
  const headers = { authorization: `Bearer ${shop.merchant.secretKey}` };
  const facilitator = new HTTPFacilitatorClient({
    url: server.url,
    createAuthHeaders: () => Promise.resolve({ verify: headers, settle: headers, supported: headers }),
  });
  const route = {
    accepts: { scheme: 'exact', network, payTo, price: { asset, amount: '250000', extra } },
    description: 'Shipping report',
  };
  app
    .use(
      paymentMiddleware(
        { 'GET /report': route },
        new x402ResourceServer(facilitator).register(network, new SellerScheme()),
      ),
    )
    .get('/report', (_, response) => response.json({ report: 'Freight rates fell 4%.' }));
  const resource = `${origin}/report`;
  const buyer = privateKeyToAccount(generatePrivateKey());
  await anvil.mint(buyer.address, 1_000_000n, asset);

  await test.step('the official client pays, and the payment is listed', async () => {
    const client = x402Client.fromConfig({
      schemes: [{ network, client: new BuyerScheme(buyer) }],
      spendControls: false,
    });
    expect(await (await wrapFetchWithPayment(fetch, client)(resource)).json()).toEqual({
      report: 'Freight rates fell 4%.',
    });
    expect([await monad.balance(buyer.address), await monad.balance(payTo)]).toEqual([750_000n, 250_000n]);
    expect((await shop.call('/v1/payment_intents')).data).toMatchObject([
      {
        status: 'succeeded',
        amount: 250_000,
        payer: buyer.address,
        terminal: null,
        description: 'Shipping report',
      },
    ]);
  });

  await test.step("so does one of Purser's own agents, and both sides see it settle", async () => {
    const agent = await server.autonomousAgent();
    const paid = await agent.reaches(await agent.pay(resource), 'SETTLED');
    expect((await shop.call('/v1/payment_intents')).data[0]).toMatchObject({
      status: 'succeeded',
      transaction: paid.transaction,
    });
  });

  const sign = async (
    changes: Partial<PaymentRequirements> = {},
  ): Promise<[PaymentPayload, PaymentRequirements]> => {
    const accepted = {
      scheme: 'exact',
      network,
      asset,
      payTo,
      amount: '10000',
      maxTimeoutSeconds: 60,
      extra,
      ...changes,
    };
    return [{ ...(await new BuyerScheme(buyer).createPaymentPayload(2, accepted)), accepted }, accepted];
  };

  await test.step('what is wrong is named, and costs no gas', async () => {
    const [good, terms] = await sign();
    const forged = { ...good, payload: { ...good.payload, signature: (await sign())[0].payload.signature } };
    for (const [[payment, required], reason] of [
      [await sign({ payTo: RECIPIENT }), 'invalid_exact_evm_recipient_mismatch'],
      [await sign({ amount: '999' }), 'amount_too_small'],
      [await sign({ amount: '5000000' }), 'invalid_exact_evm_insufficient_balance'],
      [await sign({ maxTimeoutSeconds: 2 }), 'invalid_exact_evm_payload_authorization_valid_before'],
      [await sign({ network: 'eip155:84532' }), 'invalid_network'],
      [await sign({ extra: { ...extra, name: 'USD Coin' } }), 'invalid_exact_evm_token_name_mismatch'],
      [[good, { ...terms, amount: '10001' }], 'invalid_exact_evm_payload_authorization_value_mismatch'],
      [[forged, terms], 'invalid_exact_evm_signature'],
      [[{ x402Version: 2 } as PaymentPayload, terms], 'invalid_payload'],
    ] as const) {
      expect(await facilitator.verify(payment, required)).toMatchObject({
        isValid: false,
        invalidReason: reason,
      });
      expect(await facilitator.settle(payment, required)).toMatchObject({
        success: false,
        errorReason: reason,
      });
    }
    expect(await monad.relayed()).toBe(2);
  });

  await test.step('one payment presented twenty times succeeds once', async () => {
    const presented = await sign();
    const results = await Promise.all(Array.from({ length: 20 }, () => facilitator.settle(...presented)));
    expect([results.filter(({ success }) => success).length, await monad.relayed()]).toEqual([1, 3]);
    expect((await facilitator.verify(...presented)).invalidReason).toBe(
      'invalid_exact_evm_nonce_already_used',
    );
  });

  await test.step('one balance backs one payment, and the others cost no gas', async () => {
    const many = await Promise.all(Array.from({ length: 10 }, () => sign({ amount: '500000' })));
    const results = await Promise.all(many.map((presented) => facilitator.settle(...presented)));
    expect(results.flatMap(({ errorReason }) => errorReason ?? [])).toEqual(
      Array(9).fill('invalid_exact_evm_insufficient_balance'),
    );
    expect(await monad.relayed()).toBe(4);
  });

  await test.step('version 1 works too, a payment counts whoever submits it, and a late call hears of it', async () => {
    const [{ payload }, terms] = await sign({ maxTimeoutSeconds: 10 });
    const broadcast = new Promise<void>((resolve) => (monad.onBroadcast = resolve));
    const paymentRequirements = { ...terms, network: 'monad-testnet', maxAmountRequired: terms.amount };
    const [body, hangUp] = [
      { paymentPayload: { x402Version: 1, payload }, paymentRequirements },
      new AbortController(),
    ];
    const lost = fetch(`${server.url}/settle`, {
      method: 'POST',
      headers,
      body: JSON.stringify(body),
      signal: hangUp.signal,
    });
    await broadcast;
    hangUp.abort();
    await expect(lost).rejects.toThrow();
    const { from, to, value, validAfter, validBefore, nonce } = payload.authorization as Record<string, Hex>;
    const transaction = await anvil.admin.writeContract({
      address: asset,
      abi: parseAbi([
        'function transferWithAuthorization(address,address,uint256,uint256,uint256,bytes32,bytes)',
      ]),
      functionName: 'transferWithAuthorization',
      args: [
        from!,
        to!,
        BigInt(value!),
        BigInt(validAfter!),
        BigInt(validBefore!),
        nonce!,
        payload.signature as Hex,
      ],
    });
    await expect.poll(() => Number(validBefore) - Date.now() / 1000).toBeLessThan(4);
    expect(await shop.call('/settle', body)).toMatchObject({
      success: true,
      transaction,
      network: 'monad-testnet',
    });
  });
});
