// A worker thread that runs secretlint's rules. It answers each `Search` with the credentials that it adds.
import { parentPort } from 'node:worker_threads';
import type { Credential, Search } from '../core/secrets';

const RULE_PREFIX = '@secretlint/secretlint-rule-';
/** This rule obeys `secretlint-disable` comments, with which a pusher could switch the policy off. */
const OBEYS_COMMENTS = `${RULE_PREFIX}filter-comments`;
/** Only an id that begins with AKIA or ASIA belongs to a key. The others name users, roles and the like. */
const OPTIONS: Record<string, object> = {
  [`${RULE_PREFIX}aws`]: { enableIDScanRule: true, allows: ['/^(A3T.|AGPA|AIDA|AROA|AIPA|ANPA|ANVA)[A-Z0-9]{16}$/'] },
};
const NO_CREDENTIAL = 'AWSAccountID';
/** Secretlint takes a key this short for an example. It is Ed25519 or its kin in PKCS #8, as `attest keygen` writes. */
const SHORT_KEY = /-----BEGIN PRIVATE KEY-----(?:\s|\\[rn]){1,100}M[CE][4cY]CAQAwBQYDK2V[u-x][A-Za-z0-9+/]{48}/g;

type Lint = (name: string, bytes: Uint8Array) => Promise<(Credential & { text: string })[]>;

function decode(bytes: Uint8Array): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[Buffer.from(bytes.subarray(0, 2)).toString('hex')];
  return new TextDecoder(encoding).decode(bytes);
}

function shortKeysIn(content: string): Awaited<ReturnType<Lint>> {
  let [line, counted] = [1, 0];
  return [...content.matchAll(SHORT_KEY)].map(({ 0: text, index }) => {
    line += content.slice(counted, index).split('\n').length - 1;
    counted = index;
    return { kind: 'privatekey/PrivateKey', line, text };
  });
}

async function loadRules(): Promise<Lint> {
  const { lintSource } = await import('@secretlint/core');
  const { secretLintProfiler } = await import('@secretlint/profiler');
  const preset = await import('@secretlint/secretlint-rule-preset-recommend');
  // It would keep some sixty marks for every file, for ever.
  secretLintProfiler.mark = () => undefined;
  const rules = preset.rules
    .filter(({ meta }) => meta.id !== OBEYS_COMMENTS)
    .map((rule) => ({ id: rule.meta.id, rule, options: OPTIONS[rule.meta.id] }));

  return async (name, bytes) => {
    const content = decode(bytes);
    // Told that a file is a .p12, one rule would look for it on the server's own disk.
    const ext = name.endsWith('.json') ? '.json' : '';
    const { messages } = await lintSource({
      source: { content, filePath: name, ext, contentType: 'text' },
      options: { config: { rules }, noPhysicFilePath: true },
    });
    const found = messages
      .filter(({ messageId }) => messageId !== NO_CREDENTIAL)
      .map(({ ruleId, messageId, loc, range }) => ({
        kind: `${ruleId.slice(RULE_PREFIX.length)}/${messageId}`,
        line: loc.start.line,
        text: content.slice(...range),
      }));
    return [...found, ...shortKeysIn(content)];
  };
}

const loaded = loadRules();

async function answer({ name, content, earlier }: Search): Promise<void> {
  const lint = await loaded;
  let found = await lint(name, content);
  for (const version of earlier) {
    const known = new Set((await lint(name, version)).map(({ text }) => text));
    found = found.filter(({ text }) => !known.has(text));
  }
  parentPort?.postMessage(found.map(({ kind, line }) => ({ kind, line })));
}

parentPort?.on('message', (search: Search) => void answer(search));
