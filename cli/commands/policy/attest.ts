import { spawn } from 'node:child_process';
import { createPrivateKey, createPublicKey, generateKeyPairSync, type KeyObject } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import type { Item } from '../../../client';
import type { RepoPath } from '../../../core/paths';
import { parsePublicKey, publicKeyText, signStatement } from '../../../core/policy/attestation';
import type { Statement } from '../../../core/policy/statement';
import { EXIT } from '../../../core/refusal-codes';
import { UserError } from '../../../core/user-error';
import { messageOf } from '../../../runtime/files';
import { clientCommand, connectFor, print, type Api, type ClientFlags } from '../../client/command';
import { examples } from '../../client/format';
import { gitUrl, userGit } from '../../client/git';
import type { Location } from '../../client/locate';
import { proposalId } from '../proposals/proposal';

interface RunFlags extends ClientFlags {
  key: string;
  check?: string;
  path?: string;
}

/** A check that is wanted: what to fetch, and all of its statement but the result. */
interface Job extends Checkout {
  statement: Omit<Statement, 'passed' | 'issuedAt'>;
}

export function addAttestCommand(program: Command): void {
  const attest = program
    .command('attest')
    .description('test a proposal before it lands, and sign the result')
    .addHelpText('after', examples('attest keygen ci.key', 'attest run 12 --key ci.key -- npm test'));

  attest
    .command('keygen <file>')
    .description("write a new private key, and print the public key for a policy's trustedIssuers")
    .option('--json', 'print JSON, for programs')
    .addHelpText('after', examples('attest keygen ci.key'))
    .action((file: string, flags: ClientFlags) => {
      const { privateKey } = generateKeyPairSync('ed25519');
      try {
        writeFileSync(file, privateKey.export({ format: 'pem', type: 'pkcs8' }), { mode: 0o600, flag: 'wx' });
      } catch (error) {
        throw new UserError(`Cannot write a new key: ${messageOf(error)}`);
      }
      print(flags, { publicKey: publicKeyText(privateKey) }, ({ publicKey }) => publicKey);
    });

  clientCommand(
    attest,
    'run',
    "fetch a blocked proposal's candidate, run a command in it, and submit the signed result",
  )
    .addArgument(proposalId())
    .argument('<command...>', 'after --: the check, which passes if it exits with 0')
    .requiredOption('--key <file>', 'the private key of a trusted issuer')
    .option('--check <name>', 'which check this is, if the key may attest several')
    .option('--path <path>', "only for this directory's policy")
    .addHelpText('after', examples('attest run 12 --key ci.key --check test -- npm test'))
    .action(run);
}

function readKey(file: string): KeyObject {
  try {
    const key = createPrivateKey(new TextDecoder().decode(readFileSync(file)));
    if (key.asymmetricKeyType !== 'ed25519') throw new Error(`its type is ${key.asymmetricKeyType}`);
    return key;
  } catch (error) {
    throw new UserError(`Cannot read an Ed25519 private key, in PEM and UTF-8, from ${file}: ${messageOf(error)}`);
  }
}

async function run(id: number, command: string[], flags: RunFlags): Promise<void> {
  const key = readKey(flags.key);
  const api = connectFor(flags.path, flags);
  const proposal = await api.call('GET /proposals/:id', { params: { id } });
  const results: Statement[] = [];
  for (const { statement, ...checkout } of await findJobs(api, proposal, key, flags)) {
    console.error(`Running ${statement.check} for ${statement.path} on ${checkout.commit}`);
    const passed = await passesIn(api.location, checkout, command);
    const signed = signStatement({ ...statement, passed, issuedAt: new Date().toISOString() }, key);
    results.push(await api.call('POST /proposals/:id/attestations', { params: { id }, body: signed }));
  }
  print(flags, { items: results }, () => describe(proposal, results));
  if (results.some(({ passed }) => !passed)) process.exitCode = EXIT.refused;
}

function describe({ id, state }: Item<'GET /proposals'>, results: Statement[]): string {
  const lines = results.map(
    ({ check, path, passed }) => `Attested that ${check} ${passed ? 'passed' : 'failed'} for ${path}.`,
  );
  if (lines.length === 0) lines.push(`Proposal ${id} is ${state}, and waits for no such check.`);
  if (['open', 'rejected'].includes(state) && results.every(({ passed }) => passed)) {
    lines.push(`To ask for it to land: trunkline integrate ${id}`);
  }
  return lines.join('\n');
}

async function findJobs(api: Api, proposal: Item<'GET /proposals'>, key: KeyObject, flags: RunFlags): Promise<Job[]> {
  const policies = await api.all('GET /policies', { query: { path: proposal.path } });
  const ours = createPublicKey(key);
  const wanted = proposal.missing.flatMap(({ path, check }) =>
    check && check.name === (flags.check ?? check.name) && path === (flags.path ?? path) ? [{ path, ...check }] : [],
  );
  const jobs = wanted.flatMap(({ path, name, bind, subject, policyVersion }): Job[] => {
    const { trustedIssuers = [], requiredChecks = [] } = policies.find((one) => one.path === path)?.document ?? {};
    const allowed = requiredChecks.find((check) => check.name === name)?.issuers;
    const issuer = trustedIssuers.find(
      (one) => (allowed?.includes(one.name) ?? true) && parsePublicKey(one.publicKey)?.equals(ours),
    )?.name;
    const candidate = proposal.candidates.find((one) => one.path === path && one.tree === subject);
    const commit = bind === 'head' ? subject : candidate?.commit;
    if (!issuer || !commit) return [];
    const statement = { proposal: proposal.id, path, policyVersion, check: name, subject, issuer };
    return [{ directory: (bind === 'head' ? proposal.path : path) as RepoPath, commit, subject, statement }];
  });
  if (wanted.length > 0 && jobs.length === 0) {
    throw new UserError(`No policy trusts ${flags.key} for these checks. Its public key is ${publicKeyText(key)}`);
  }
  const names = new Set(jobs.map(({ statement }) => statement.check));
  if (names.size > 1) throw new UserError(`Say with --check which this is: ${[...names].join(', ')}.`);
  return jobs;
}

interface Checkout {
  directory: RepoPath;
  commit: string;
  /** What will be attested: that commit, or its tree. */
  subject: string;
}

/** Whether a command succeeds in a scratch checkout. It is the proposer's code, so it is given no token. */
async function passesIn(
  server: Location,
  { directory, commit, subject }: Checkout,
  [program = '', ...args]: string[],
): Promise<boolean> {
  const cwd = await mkdtemp(join(tmpdir(), 'trunkline-attest-'));
  try {
    const options = { cwd, server };
    await userGit(['init', '--quiet'], options);
    await userGit(['remote', 'add', 'origin', gitUrl(server, directory)], options);
    await userGit(['fetch', '--quiet', '--depth=1', 'origin', commit], options);
    await userGit(['checkout', '--quiet', '--detach', commit], options);
    if (![commit, await userGit(['rev-parse', 'HEAD^{tree}'], options)].includes(subject)) {
      throw new UserError('The candidate changed. Run this again.');
    }
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('TRUNKLINE_')));
    const child = spawn(program, args, { cwd, env, stdio: ['ignore', process.stderr, process.stderr] });
    const [exitCode, signal] = (await once(child, 'exit').catch((error: Error) => {
      throw new UserError(`Cannot run ${program}: ${error.message}. Nothing was attested.`);
    })) as [number | null, string | null];
    if (signal) throw new UserError(`${program} was ended by ${signal}. Nothing was attested.`);
    return exitCode === 0;
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}
