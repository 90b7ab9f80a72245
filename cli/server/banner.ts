import { join } from 'node:path';
import { shellWord } from '../../core/text';
import { PACKAGE_ROOT } from '../../runtime/files';
import type { Settings } from '../../runtime/settings';

/** What a newcomer needs next. It never prints a token, and does not count on `trunkline` being on PATH. */
export function banner(settings: Settings, url: string, uiUrl: string | undefined, ownsAdminToken: boolean): string {
  const where = ownsAdminToken ? `--data ${shellWord(settings.data)}` : `--url ${shellWord(url)}`;
  const command = (name: string): string[] =>
    settings.auth.mode === 'none'
      ? []
      : [`  node ${shellWord(join(PACKAGE_ROOT, 'dist/cli/main.js'))} ${name} ${where}`];
  const signIn = command('open').flatMap((line) => ['Get a link that signs your browser in:', '', line, '']);
  return [
    'Trunkline is ready.',
    '',
    `  Git          ${url}/<directory>.git`,
    `  Web          ${settings.publicUrl ?? url}/-/`,
    ...(uiUrl ? [`  Temporal UI  ${uiUrl}`] : []),
    `  Data         ${settings.data}`,
    '',
    ...signIn,
    'Land a first push, from another terminal:',
    '',
    ...command('login'),
    `  git clone ${shellWord(`${url}/hello.git`)} && cd hello`,
    '  echo hello >> README.md && git add . && git commit -m "Say hello" && git push origin HEAD:main',
    '',
  ].join('\n');
}

export function workerBanner(url: string | undefined): string {
  return `The Trunkline worker is ready.${url ? ` Its metrics are at ${url}/metrics` : ''}`;
}
