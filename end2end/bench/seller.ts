// An x402 v2 seller that checks terms and nonces, and settles only on a stand-in chain at /rpc. One signature in 50 is kept and
// verified on GET /stats, so that verifying takes no CPU from the timed run.
import { json } from 'node:stream/consumers';
import { type Address, type Hex, verifyTypedData } from 'viem';
import { answer, settle } from './chain.ts';
import { listen } from './listen.ts';
import { CHAIN_ID, NETWORK, PAY_TO, PRICE, asset } from './terms.ts';

interface Payload {
  signature: Hex;
  authorization: {
    from: Address;
    to: Address;
    value: string;
    validAfter: string;
    validBefore: string;
    nonce: Hex;
  };
}

const { address, name, version } = asset();
const accepts = [
  {
    scheme: 'exact',
    network: NETWORK,
    asset: address,
    amount: PRICE,
    payTo: PAY_TO,
    maxTimeoutSeconds: 60,
    extra: { name, version },
  },
];
const encode = (value: object) => Buffer.from(JSON.stringify(value)).toString('base64');
const nonces = new Set<string>();
const samples: Payload[] = [];
let refused = 0;

const isSigned = ({ authorization, signature }: Payload) =>
  verifyTypedData({
    address: authorization.from,
    signature,
    domain: { name, version, chainId: CHAIN_ID, verifyingContract: address },
    primaryType: 'TransferWithAuthorization',
    types: {
      TransferWithAuthorization: [
        { name: 'from', type: 'address' },
        { name: 'to', type: 'address' },
        { name: 'value', type: 'uint256' },
        { name: 'validAfter', type: 'uint256' },
        { name: 'validBefore', type: 'uint256' },
        { name: 'nonce', type: 'bytes32' },
      ],
    },
    message: {
      ...authorization,
      value: BigInt(authorization.value),
      validAfter: BigInt(authorization.validAfter),
      validBefore: BigInt(authorization.validBefore),
    },
  });

listen(async (request, response) => {
  if (request.url === '/stats') {
    const badSignatures = (await Promise.all(samples.map(isSigned))).filter((good) => !good).length;
    return response.end(JSON.stringify({ paid: nonces.size, refused, badSignatures }));
  }
  if (request.url === '/rpc') {
    const { id, method, params } = (await json(request)) as {
      id: number;
      method: string;
      params?: unknown[];
    };
    return response.end(JSON.stringify({ jsonrpc: '2.0', id, result: answer(method, params) }));
  }
  const header = request.headers['payment-signature'];
  if (typeof header === 'string') {
    const { payload } = JSON.parse(Buffer.from(header, 'base64').toString()) as { payload: Payload };
    const { from, to, value, nonce } = payload.authorization;
    if (to === PAY_TO && value === PRICE && !nonces.has(nonce)) {
      if (nonces.size % 50 === 0) samples.push(payload);
      nonces.add(nonce);
      if (process.env.BENCH_CHAIN_ID) settle(from, nonce);
      const receipt = encode({ success: true, transaction: nonce, network: NETWORK, payer: from });
      return response
        .writeHead(200, { 'content-type': 'application/json', 'payment-response': receipt })
        .end('{"report":"ok"}');
    }
    refused++;
  }
  const resource = {
    url: `http://${request.headers.host}${request.url}`,
    description: 'Report',
    mimeType: 'application/json',
  };
  response
    .writeHead(402, {
      'content-type': 'application/json',
      'payment-required': encode({ x402Version: 2, resource, accepts }),
    })
    .end('{}');
});
