import { AxeBuilder } from '@axe-core/playwright';
import type { Page } from '@playwright/test';
import { expect, test } from './test.ts';

export const SCREENS = [
  { name: 'phone-light', viewport: { width: 390, height: 844 }, colorScheme: 'light' },
  { name: 'phone-dark', viewport: { width: 390, height: 844 }, colorScheme: 'dark' },
  { name: 'desktop-light', viewport: { width: 1280, height: 800 }, colorScheme: 'light' },
  { name: 'desktop-dark', viewport: { width: 1280, height: 800 }, colorScheme: 'dark' },
] as const;

/** Leaves a screenshot, and fails unless the page fits its screen and is accessible. */
export async function inspect(page: Page, shot: string): Promise<void> {
  await expect(page.locator('button:disabled')).toHaveCount(0);
  await page.screenshot({ path: test.info().outputPath(`${shot}.png`), fullPage: true });
  expect(await page.evaluate('document.documentElement.scrollWidth'), shot).toBeLessThanOrEqual(
    page.viewportSize()?.width ?? 0,
  );
  const { violations } = await new AxeBuilder({ page }).analyze();
  const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
  expect(
    serious.map(({ id, nodes }) => `${id}: ${nodes[0]?.html}`),
    shot,
  ).toEqual([]);
}

/** For a page that is slow to reach, and will not change by itself. It ends on the first screen. */
export async function inspectOnEveryScreen(page: Page, shot: string): Promise<void> {
  for (const { name, viewport, colorScheme } of SCREENS.toReversed()) {
    await page.setViewportSize(viewport);
    await page.emulateMedia({ colorScheme });
    await inspect(page, `${shot}-${name}`);
  }
}
