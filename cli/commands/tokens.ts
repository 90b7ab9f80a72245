import type { Command } from 'commander';
import type { Answer, Body } from '../../client';
import { clientCommand, collect, connect, inSeconds, print, type ClientFlags } from '../client/command';
import { briefTime, examples, table } from '../client/format';

interface TokenFlags extends ClientFlags {
  kind?: Body<'POST /tokens'>['kind'];
  path?: string[];
  read?: string[];
  role?: Body<'POST /tokens'>['roles'];
  /** False after --no-group. */
  group?: string[] | false;
  ttl?: number;
  overlap?: number;
}

export function addTokenCommands(program: Command): void {
  const sample = 'token create docs-agent --kind agent --path /docs --ttl 12h';
  const token = program
    .command('token')
    .description('mint, list, rotate, update and revoke tokens')
    .addHelpText('after', examples(sample, 'token revoke docs-agent'));

  clientCommand(token, 'create <name>', 'mint a token, and print its secret this once')
    .alias('mint')
    .option('--kind <kind>', 'user, agent or service (default: user)')
    .option('--path <path>', 'where it may write; repeat it for more (default: wherever you may)', collect)
    .option('--read <path>', 'where it may read; repeat it for more (default: wherever you may)', collect)
    .option('--role <role>', 'push, review, worktree, runner or admin; repeat it for more (default: push)', collect)
    .option('--group <name>', 'a group that policies can name as @NAME; repeat it for more', collectGroup)
    .option('--ttl <time>', 'how long it lasts, such as 90s, 30m, 12h or 7d (default: 30d)', inSeconds)
    .addHelpText('after', examples(sample))
    .action(create);
  clientCommand(token, 'list', 'list every token there has been, with no secret')
    .addHelpText('after', examples('token list'))
    .action(list);
  clientCommand(
    token,
    'rotate <name>',
    'give a token a new secret, even after it has expired, and print that this once',
  )
    .option('--overlap <time>', 'how long the old secret goes on working, such as 1h (default: no time)', inSeconds)
    .option(
      '--ttl <time>',
      'how long it lasts from now (default: as long as before; your own keeps its expiry)',
      inSeconds,
    )
    .addHelpText('after', examples('token rotate docs-agent --overlap 1h'))
    .action(async (name: string, flags: TokenFlags) => {
      const body = { overlapSeconds: flags.overlap, ttlSeconds: flags.ttl };
      printSecret(flags, await connect(flags).call('POST /tokens/:name/rotate', { params: { name }, body }));
    });
  clientCommand(token, 'update <name>', "replace a token's paths, roles, groups or expiry; its secret stays")
    .option('--path <path>', 'where it may write; repeat it for more', collect)
    .option('--read <path>', 'where it may read; repeat it for more', collect)
    .option('--role <role>', 'push, review, worktree, runner or admin; repeat it for more', collect)
    .option('--group <name>', 'a group that it is in; repeat it for more', collectGroup)
    .option('--no-group', 'take it out of every group')
    .option('--ttl <time>', 'how long it lasts from now', inSeconds)
    .addHelpText('after', examples('token update ann --role push --role review --group payments'))
    .action(update);
  clientCommand(token, 'revoke <name>', 'revoke a minted token, so that even what it has queued does not land')
    .addHelpText('after', examples('token revoke docs-agent'))
    .action(async (name: string, flags: ClientFlags) => {
      const revoked = await connect(flags).call('DELETE /tokens/:name', { params: { name } });
      print(flags, revoked, () => `Revoked ${revoked.name}.`);
    });
}

/** A policy spells a group with @ in front, so that spelling works here too. */
function collectGroup(name: string, earlier: TokenFlags['group']): string[] {
  return collect(name.replace(/^@/, ''), earlier || []);
}

function wantedIn({ path, read, role, group, ttl }: TokenFlags): Body<'PATCH /tokens/:name'> {
  return { paths: path, readPaths: read, roles: role, groups: group === false ? [] : group, ttlSeconds: ttl };
}

async function create(name: string, flags: TokenFlags): Promise<void> {
  const body = { name, kind: flags.kind, ...wantedIn(flags) };
  printSecret(flags, await connect(flags).call('POST /tokens', { body }));
}

/** Only the secret goes to standard output, so that a script can capture it. */
function printSecret(flags: ClientFlags, token: Answer<'POST /tokens'>): void {
  if (!flags.json)
    console.error(`Token ${token.name} lasts until ${briefTime(token.expiresAt)}. Its secret is shown only now:`);
  print(flags, token, ({ secret }) => secret);
}

async function update(name: string, flags: TokenFlags, command: Command): Promise<void> {
  const body = wantedIn(flags);
  if (Object.values(body).every((value) => value === undefined))
    command.error('error: give --path, --read, --role, --group, --no-group or --ttl');
  const updated = await connect(flags).call('PATCH /tokens/:name', { params: { name }, body });
  print(flags, updated, () => listingOf([updated]));
}

async function list(flags: ClientFlags): Promise<void> {
  const items = await connect(flags).all('GET /tokens');
  print(flags, { items, next: null }, () => listingOf(items));
}

function listingOf(tokens: Answer<'PATCH /tokens/:name'>[]): string {
  return table(tokens, {
    name: ({ name }) => name,
    state: ({ state }) => state,
    kind: ({ kind }) => kind,
    roles: ({ roles }) => roles.join(',') || undefined,
    source: ({ source }) => source,
    expires: ({ expiresAt }) => briefTime(expiresAt),
    paths: ({ paths }) => paths.join(','),
    reads: ({ readPaths }) => readPaths.join(','),
    groups: ({ groups }) => groups.join(',') || undefined,
  });
}
