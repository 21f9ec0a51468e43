import express from 'express';
import { CardanoSeller } from './cardano-seller.ts';
import { ADA, AGENT_ID, Cardano, USDM } from './cardano.ts';
import { Deployment } from './deployment.ts';
import { test as base, expect } from './test.ts';
import { escrowValidator } from './validator.ts';

interface Scene {
  cardano: Cardano;
  seller: CardanoSeller;
  purser: Deployment;
  /** What the registry service was asked. */
  searches: object[];
}

/** A server on Cardano whose wallet holds 200 ADA and 100 USDM in one output, with a seller and a registry service. */
export const test = base.extend<{ scene: Scene }>({
  scene: async ({ stage, page }, use) => {
    const [cardano, searches] = [await Cardano.start(stage), [] as object[]];
    const seller = await CardanoSeller.start(stage, cardano, escrowValidator());
    const registry = await stage.serve(
      express().use(express.json(), (request, response) => {
        searches.push({ path: request.path, token: request.get('token'), ...(request.body as object) });
        const entry = {
          name: 'Freight\u202e analyst',
          description: 'x'.repeat(9000),
          status: 'Online',
          apiBaseUrl: seller.origin,
          agentIdentifier: AGENT_ID,
          tags: ['freight'],
          Capability: { name: 'Research' },
        };
        response.json({ status: 'success', data: { entries: [entry] } });
      }),
    );
    const config = `private_origins = ["${seller.origin}", "${registry}"]
      [registry]\nurl = "${registry}"\ntoken = "registry-key"
      ${cardano.config}\nescrow_address = "${seller.contract}"`;
    const purser = await Deployment.start(stage, page, config);
    await cardano.fund(purser.address, { lovelace: 200n * ADA, [USDM]: 100_000_000n });
    await use({ cardano, seller, purser, searches });
    expect(cardano.refusals).toEqual([]);
    expect(purser.program.stderr).not.toMatch(/ERROR|panicked/);
  },
});
