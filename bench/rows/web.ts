import { gzipSync } from 'node:zlib';
import type { Browser } from 'playwright-core';
import { buildRepository, fileName } from '../load/fixtures';
import { range, spread } from '../measure/samples';
import { importAt } from '../peers/trunkline';
import { rounded, type Figure, type Result } from '../report/result';
import type { Sizes } from '../sizes';
import { Trunkline } from '../support';
import { launchChromium } from '../support/chromium';
import { onCleanUp } from '../support/cleanup';
import { proposeWaiting } from './inbox';

const SCROLLED_FRAMES = 120;

/** Runs in the page, and gives the milliseconds between frames while it scrolls at 3,000 pixels a second. */
const SCROLL = `(async () => {
  const times = [];
  while (times.length <= ${SCROLLED_FRAMES}) {
    times.push(await new Promise(requestAnimationFrame));
    scrollBy(0, 50);
  }
  return times.slice(1).map((time, index) => time - times[index]);
})()`;

/** Runs in the page, and gives the milliseconds from the start of loading until its list has this text. */
const untilShown = (text: string): string => `(async () => {
  while (![...document.querySelectorAll('.rows')].some((list) => list.textContent.includes(${JSON.stringify(text)}))) {
    if (performance.now() > 60000) throw new Error('The page shows: ' + document.body?.innerText);
    await new Promise(requestAnimationFrame);
  }
  await new Promise(requestAnimationFrame);
  return performance.now();
})()`;

export interface Visit {
  /** Such as `an inbox of 1,000 proposals`. */
  what: string;
  url: string;
  /** A token's secret. */
  secret: string;
  /** The page counts as shown once its list has this text. */
  text: string;
}

/** Opens a page with an empty cache, `rounds` times. Gives how long it takes to show, and how smoothly it scrolls. */
export async function timePage(
  browser: Browser,
  { what, url, secret, text }: Visit,
  rounds: number,
): Promise<Figure[]> {
  const shownMs: number[] = [];
  const frameMs: number[] = [];
  while (shownMs.length < rounds) {
    const page = await browser.newPage({ viewport: { width: 1360, height: 860 } });
    await page.request.post(new URL('/api/v1/session', url).href, { data: { secret } });
    await page.goto(url, { waitUntil: 'commit' });
    shownMs.push(await page.evaluate<number>(untilShown(text)));
    frameMs.push(...(await page.evaluate<number[]>(SCROLL)));
    await page.close();
  }
  const slowFrame = frameMs.sort((a, b) => a - b)[Math.floor(0.95 * frameMs.length)] ?? NaN;
  return [
    { measure: `showing ${what}`, value: spread(shownMs).median, unit: ' ms', target: ['under', 2000] },
    { measure: `a slow frame (p95) while scrolling ${what}`, value: slowFrame, unit: ' ms', target: ['under', 50] },
  ];
}

/** Every script that the home page fetches. */
async function firstScript(browser: Browser, url: string, secret: string): Promise<Figure> {
  const page = await browser.newPage();
  const scripts: Promise<Buffer>[] = [];
  page.on('response', (answer) => answer.request().resourceType() === 'script' && scripts.push(answer.body()));
  await page.request.post(`${url}/api/v1/session`, { data: { secret } });
  await page.goto(`${url}/-/`);
  await page.getByText('Waiting for you').waitFor();
  const bytes = (await Promise.all(scripts)).reduce((sum, script) => sum + gzipSync(script).length, 0);
  await page.close();
  return { measure: 'KiB of gzipped script for the first page', value: bytes / 1024, unit: '', target: ['under', 250] };
}

const sourceOf = (lines: number): string =>
  range(lines)
    .map((line) => `export const value${line} = compute('input', ${line}); // the result of step ${line}\n`)
    .join('');

export async function webPages({ waitingProposals, diff, directoryEntries, rounds }: Sizes): Promise<Result> {
  const server = new Trunkline();
  await server.start('serve');
  const mint = async (name: string, roles: string[]): Promise<string> =>
    (await server.api<{ secret: string }>('POST', '/tokens', { name, roles })).secret;
  const [author, secret] = [await mint('author', ['push']), await mint('reviewer', ['review'])];
  await server.api('PUT', '/policies?path=/new', { approvals: { min: 1 } });
  await proposeWaiting(server, author, waitingProposals);
  const draft = async (path: string, files: object[]): Promise<string> => {
    const commit = {
      path,
      message: 'A large change',
      author: { name: 'A', email: 'a@example.com' },
      files,
      draft: true,
    };
    return `${server.url}/-/proposals/${(await server.api<{ id: number }>('POST', '/commits', commit, author)).id}`;
  };
  const many = range(diff.files).map((file) => ({
    path: `d${file % 30}/f${file}.ts`,
    content: `${sourceOf(20)}// ${file}\n`,
  }));
  const entries = range(directoryEntries).map((index): [string, string] => [fileName(index), `${index}\n`]);
  await importAt(server, '/wide', await buildRepository([[...entries.slice(1), ['last/file.txt', '']]]));
  const visits = [
    // Directories are listed first, and this one comes last from the server, so it shows once every entry has loaded.
    {
      what: `a directory of ${rounded(directoryEntries)} entries`,
      url: `${server.url}/-/code?path=/wide`,
      text: 'last',
    },
    { what: `an inbox of ${rounded(waitingProposals)} proposals`, url: `${server.url}/-/`, text: 'Change ' },
    { what: `a diff of ${rounded(diff.files)} files`, url: await draft('/many', many), text: 'value0' },
    {
      what: `a diff of ${rounded(diff.lines)} lines`,
      url: await draft('/long', [{ path: 'long.ts', content: sourceOf(diff.lines) }]),
      text: 'value0',
    },
  ];

  const browser = await launchChromium();
  onCleanUp(() => browser.close());
  const figures = [await firstScript(browser, server.url, secret)];
  for (const visit of visits) figures.push(...(await timePage(browser, { ...visit, secret }, rounds)));
  return { figures, samples: {} };
}
