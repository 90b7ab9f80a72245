import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Browser, Locator, Page } from 'playwright-core';
import { launchChromium } from '../../bench/support/chromium';
import type { ApiOptions, TestServer } from '../support';

/** Would show an element with the id `injected`, and run a script, if a page took it for HTML. */
export const MARKUP = '<img id=injected src=x onerror=alert(1)><script>alert(2)</script>';

const DESKTOP = { width: 1360, height: 860 };
const LOOKS = [
  { name: 'dark', colorScheme: 'dark', viewport: DESKTOP },
  { name: 'phone', colorScheme: 'light', viewport: { width: 390, height: 800 } },
  { name: 'light', colorScheme: 'light', viewport: DESKTOP },
] as const;

/** One Chromium for the file. A test fails if a page throws, alerts, shows `MARKUP` as HTML or breaks the security policy. */
export function useBrowser(server: TestServer) {
  let browser: Browser;
  let faults: string[] = [];
  beforeAll(async () => void (browser = await launchChromium()));
  afterAll(() => browser?.close());
  afterEach(async () => {
    for (const context of browser.contexts()) {
      for (const page of context.pages())
        if (await page.locator('#injected').count()) faults.push('markup became HTML');
      await context.close();
    }
    const found = faults;
    faults = [];
    expect(found).toEqual([]);
  });
  return {
    /** Opens an address such as `/-/proposals/7` in a new profile, signed in as a token, or with null not at all. */
    async open(address: string, as: ApiOptions['as'] = 'admin', origin = server.url) {
      const context = await browser.newContext({ viewport: DESKTOP, baseURL: origin });
      context.setDefaultTimeout(30_000);
      context.on('weberror', (error) => faults.push(String(error.error().stack)));
      context.on('dialog', (dialog) => {
        faults.push(`a dialog said ${dialog.message()}`);
        return dialog.dismiss();
      });
      context.on('console', (line) => /Content Security Policy/.test(line.text()) && faults.push(line.text()));
      // Chromium starts to intercept only some time after a first `route` returns, and lets requests by until then.
      // So interception is on before the page loads, and a test's own routes hold at once.
      await context.route('/never', (route) => route.abort());
      if (as !== null) await context.request.post('/api/v1/session', { data: { secret: server.secret(as) } });
      const page = await context.newPage();
      await page.goto(address);
      return page;
    },
  };
}

/** Waits until this text is on show. */
export function see(within: Page | Locator, text: string | RegExp) {
  return within.getByText(text).filter({ visible: true }).first().waitFor();
}

/**
 * In dark, on a phone and in light: axe finds nothing serious, and the page does not scroll sideways.
 * With SCREENSHOTS set to a directory, it saves a picture of each.
 */
export async function checkLooks(page: Page, name: string) {
  await page.evaluate(readFileSync(require.resolve('axe-core/axe.min.js'), 'utf8'));
  for (const { name: look, colorScheme, viewport } of LOOKS) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize(viewport);
    await page.evaluate('new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))');
    if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}-${look}.png`) });
    const findings = await page.evaluate(`axe.run({ resultTypes: ['violations'] }).then(({ violations }) => violations
      .filter(({ impact }) => impact === 'serious' || impact === 'critical')
      .map(({ id, nodes }) => id + ': ' + nodes[0].html + ' ' + nodes[0].failureSummary))`);
    const overflow = await page.evaluate('Math.max(0, document.documentElement.scrollWidth - innerWidth)');
    expect({ look, findings, overflow }).toEqual({ look, findings: [], overflow: 0 });
  }
}
