import { shellWord } from '../../core/text';
import type { Settings } from '../../runtime/settings';
import { adminTokenFile } from '../data-dir';

/** What a newcomer needs next. It names the admin token's file and never prints the token. */
export function banner(settings: Settings, url: string, uiUrl: string | undefined, ownsAdminToken: boolean): string {
  const password = ownsAdminToken ? `$(cat ${shellWord(adminTokenFile(settings.data))})` : '$TRUNKLINE_TOKEN';
  const remote = settings.auth.mode === 'none' ? url : url.replace('://', `://admin:${password}@`);
  return [
    'Trunkline is ready.',
    '',
    `  Git          ${url}/<directory>.git`,
    ...(uiUrl ? [`  Temporal UI  ${uiUrl}`] : []),
    `  Data         ${settings.data}`,
    '',
    'Land a first push, from another terminal:',
    '',
    `  git clone "${remote}/hello.git" && cd hello`,
    '  echo hello >> README.md && git add . && git commit -m "Say hello" && git push origin HEAD:main',
    '',
  ].join('\n');
}

export function workerBanner(url: string | undefined): string {
  return `The Trunkline worker is ready.${url ? ` Its metrics are at ${url}/metrics` : ''}`;
}
