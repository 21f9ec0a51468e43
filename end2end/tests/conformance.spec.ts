import { readFileSync, readdirSync } from 'node:fs';
import { request } from 'node:http';
import path from 'node:path';
import { Flow, consent } from '../rig/flow.ts';
import { END2END } from '../rig/paths.ts';
import { type Stage, freePort } from '../rig/processes.ts';
import { expect, test } from '../rig/test.ts';

interface Check {
  id: string;
  status: string;
}

/** Scenarios, and single checks, that Purser is not expected to pass. docs/development.md gives the reasons. */
const NEEDS_A_FIXTURE =
  /^(tools-call-|elicitation-|input-required-result-|json-schema-2020-12$|http-custom-header-)/;
const NOT_OFFERED = /^(prompts-|resources-|completion-|logging-)/;
const EXCUSED_CHECKS = [
  'sep-2549-prompts-list-caching-hints',
  'sep-2549-resources-list-caching-hints',
  'sep-2549-resources-templates-list-caching-hints',
  'sep-2575-server-rejects-undeclared-capability',
  'sep-2575-missing-capability-http-400',
  'sep-2575-http-server-no-independent-requests-on-stream',
  'sep-2575-server-no-log-without-loglevel',
];

function conformance(stage: Stage, args: string[]) {
  const output = stage.folder();
  const script = path.join(END2END, 'node_modules/@modelcontextprotocol/conformance/dist/index.js');
  const program = stage.run(process.execPath, [script, ...args, '--output-dir', output]);
  const scenario = (folder: string) => ({
    name: folder.replace(/^server-|-\d{4}-\d\d-\d\dT.*/g, ''),
    checks: JSON.parse(readFileSync(path.join(output, folder, 'checks.json'), 'utf8')) as Check[],
  });
  return { program, results: program.exited.then(() => readdirSync(output).map(scenario)) };
}

const having = (status: string, checks: Check[]) => checks.filter((check) => check.status === status);

for (const [revision, mustRun] of [
  ['2025-06-18', ['server-initialize', 'ping', 'tools-list']],
  ['2025-11-25', ['server-initialize', 'ping', 'tools-list', 'dns-rebinding-protection']],
  [
    '2026-07-28',
    ['server-stateless', 'tools-list', 'dns-rebinding-protection', 'http-header-validation', 'caching'],
  ],
] as const) {
  test(`the MCP conformance suite passes on ${revision}`, async ({ stage, sandbox }) => {
    // The suite cannot send a token, so a proxy adds one, and stands in for Purser's own origin.
    const authorization = `Bearer ${(await sandbox.agent({})).token}`;
    const proxy = await stage.serve((incoming, outgoing) => {
      const origin = incoming.headers.origin === proxy ? { origin: sandbox.info.url } : {};
      const options = { method: incoming.method, headers: { ...incoming.headers, ...origin, authorization } };
      incoming.pipe(
        request(sandbox.info.mcpUrl, options, (answer) =>
          answer.pipe(outgoing.writeHead(answer.statusCode ?? 502, answer.headers)),
        ),
      );
    });
    const all = await conformance(stage, [
      'server',
      '--url',
      `${proxy}/mcp`,
      '--suite',
      'all',
      '--spec-version',
      revision,
    ]).results;
    const due = all.filter(({ name }) => !NEEDS_A_FIXTURE.test(name) && !NOT_OFFERED.test(name));
    expect(
      due.flatMap(({ checks }) => having('FAILURE', checks)).filter(({ id }) => !EXCUSED_CHECKS.includes(id)),
    ).toEqual([]);
    const passed = due.filter(({ checks }) => having('SUCCESS', checks).length > 0).map(({ name }) => name);
    expect(passed).toEqual(expect.arrayContaining([...mustRun]));
  });
}

test('the authorization server passes its conformance scenarios', async ({ stage, sandbox }) => {
  const flow = new Flow(sandbox.info.url);
  await flow.register(['http://127.0.0.1/callback']);
  const args = [
    '--url',
    sandbox.info.url,
    '--client-id',
    flow.clientId,
    '--resource',
    sandbox.info.mcpUrl,
    '--port',
    `${await freePort()}`,
  ];
  const { program, results } = conformance(stage, ['authorization', ...args]);
  const url = await program.prints(/(http\S+\/oauth\/authorize\S+)\s/);
  await fetch(await consent(url, (code) => sandbox.control(`connections/${code}/approve`)));
  const scenarios = await results;
  expect(scenarios.flatMap(({ checks }) => having('FAILURE', checks))).toEqual([]);
  expect(scenarios.filter(({ checks }) => having('SUCCESS', checks).length > 0)).toHaveLength(2);
});
