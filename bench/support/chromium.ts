import { chromium, type Browser } from 'playwright-core';
import { findOnPath } from '../../cli/embedded/programs';

/** The machine's own Chromium, headless. It resolves no name, so it reaches only addresses such as 127.0.0.1. */
export function launchChromium(): Promise<Browser> {
  const [executablePath] = ['chromium', 'chromium-browser', 'google-chrome'].flatMap((name) => findOnPath(name));
  if (!executablePath) throw new Error('This needs Chromium on PATH. On Debian: apt-get install chromium');
  const args = ['--disable-gpu', '--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'];
  return chromium.launch({ executablePath, args });
}
