import { execFileSync } from 'node:child_process';
import { defineConfig } from '@playwright/test';

const executablePath =
  process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();

export default defineConfig({
  testDir: 'tests',
  fullyParallel: true,
  // Tests spend a third of their time waiting for chains, so three of them keep two cores busy.
  workers: 3,
  forbidOnly: true,
  // Chromium can stall on a busy machine. A test that needs its second try is reported as flaky.
  retries: 1,
  timeout: 240_000,
  expect: { timeout: 15_000 },
  reporter: 'list',
  use: {
    viewport: { width: 390, height: 844 },
    actionTimeout: 15_000,
    launchOptions: {
      executablePath,
      // The browser reaches nothing but loopback.
      args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1'],
    },
  },
});
