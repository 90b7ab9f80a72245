import { spawn } from 'node:child_process';
import { createPrivateKey, generateKeyPairSync, type KeyObject } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import type { RepoPath } from '../../../core/paths';
import { parsePublicKey, publicKeyText, signStatement, type Statement } from '../../../core/policy/attestation';
import { UserError } from '../../../core/user-error';
import type { ProposalDocument } from '../../../gateway/api/proposals/document';
import type { PolicyVersionDocument } from '../../../gateway/api/proposals/policies';
import { messageOf } from '../../../runtime/files';
import type { Api } from '../../client/api';
import { clientCommand, connect, print, type ClientFlags } from '../../client/command';
import { gitUrl, userGit } from '../../client/git';
import { EXIT } from '../../exit';
import { examples } from '../../client/format';
import { proposalId } from './describe';

interface RunFlags extends ClientFlags {
  key: string;
  check?: string;
  path?: string;
}

/** A check that is wanted: what to fetch, and all of its statement but the result. */
interface Job {
  directory: string;
  commit: string;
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
    return createPrivateKey(new TextDecoder().decode(readFileSync(file)));
  } catch (error) {
    throw new UserError(`Cannot read a private key, in PEM and UTF-8, from ${file}: ${messageOf(error)}`);
  }
}

async function run(id: number, command: string[], flags: RunFlags): Promise<void> {
  const key = readKey(flags.key);
  const api = connect(flags);
  const results: Statement[] = [];
  for (const job of await findJobs(api, id, key, flags)) {
    const { check, path } = job.statement;
    console.error(`Running ${check} for ${path} on ${job.commit}`);
    const passed = await passes(api, job, command);
    const signed = signStatement({ ...job.statement, passed, issuedAt: new Date().toISOString() }, key);
    results.push(await api.post<Statement>(`/proposals/${id}/attestations`, signed));
  }
  const describe = ({ check, path, passed }: Statement): string =>
    `Attested that ${check} ${passed ? 'passed' : 'failed'} for ${path}.`;
  print(flags, { items: results }, () => results.map(describe).join('\n') || `Proposal ${id} waits for no such check.`);
  if (results.some(({ passed }) => !passed)) process.exitCode = EXIT.refused;
}

async function findJobs(api: Api, id: number, key: KeyObject, flags: RunFlags): Promise<Job[]> {
  const proposal = await api.get<ProposalDocument>(`/proposals/${id}`);
  const policies = await api.all<PolicyVersionDocument>('/policies', { path: proposal.path });
  const isOurs = (publicKey: string): boolean =>
    parsePublicKey(publicKey)?.equals(parsePublicKey(publicKeyText(key)) as KeyObject) === true;
  const wanted = proposal.missing.flatMap(({ path, check }) =>
    check && check.name === (flags.check ?? check.name) && path === (flags.path ?? path) ? [{ path, ...check }] : [],
  );
  const jobs = wanted.flatMap(({ path, name, bind, subject, policyVersion }): Job[] => {
    const { trustedIssuers = [], requiredChecks = [] } = policies.find((one) => one.path === path)?.document ?? {};
    const allowed = requiredChecks.find((check) => check.name === name)?.issuers;
    const issuer = trustedIssuers.find((one) => (allowed?.includes(one.name) ?? true) && isOurs(one.publicKey))?.name;
    const commit = bind === 'head' ? subject : proposal.candidates.find((one) => one.path === path)?.commit;
    if (!issuer || !commit) return [];
    const statement = { proposal: id, path, policyVersion, check: name, subject, issuer };
    return [{ directory: bind === 'head' ? proposal.path : path, commit, statement }];
  });
  if (wanted.length > 0 && jobs.length === 0) throw new UserError(`No policy trusts ${flags.key} for these checks.`);
  const names = new Set(jobs.map(({ statement }) => statement.check));
  if (names.size > 1) throw new UserError(`Say with --check which this is: ${[...names].join(', ')}.`);
  return jobs;
}

/** The command is the proposer's code, so it is given no token. */
async function passes(
  api: Api,
  { directory, commit, statement }: Job,
  [program = '', ...args]: string[],
): Promise<boolean> {
  const cwd = await mkdtemp(join(tmpdir(), 'trunkline-attest-'));
  try {
    const options = { cwd, server: api.location };
    await userGit(['init', '--quiet'], options);
    await userGit(['remote', 'add', 'origin', gitUrl(api.location, directory as RepoPath)], options);
    await userGit(['fetch', '--quiet', '--depth=1', 'origin', commit], options);
    await userGit(['checkout', '--quiet', '--detach', commit], options);
    if (![commit, await userGit(['rev-parse', 'HEAD^{tree}'], options)].includes(statement.subject)) {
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
