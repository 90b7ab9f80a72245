import { availableParallelism, hostname } from 'node:os';
import { resolve } from 'node:path';
import { z } from 'zod';
import { GROUP_HELP, NAME_HELP, ROLES, TOKEN_KINDS, TOKEN_NAME } from '../../core/access';
import { ROOT } from '../../core/paths';
import { judgeRights } from '../../core/scopes';
import { eventSettings } from './events';
import { count, DAY_SECONDS, GIB, MIB, repoPath, seconds, secret } from './fields';

const ORIGIN_HELP = 'takes an address with no path, such as https://git.example.com';
const origin = z
  .url({ protocol: /^https?$/, error: ORIGIN_HELP, abort: true })
  .refine((text) => new URL(text).href === `${new URL(text).origin}/`, ORIGIN_HELP)
  .transform((text) => new URL(text).origin);

const lfsSettings = {
  lfs: z.strictObject({ objectBytes: count(16 * GIB) }).prefault({}),
};

const storageSettings = {
  storage: z
    .strictObject({
      graceSeconds: z.number().min(0).default(DAY_SECONDS),
      looseObjects: count(256),
      leftoverSeconds: seconds(3600),
      cloneCacheBytes: z
        .int()
        .min(0)
        .default(1024 * MIB),
    })
    .prefault({}),
};

const directory = z
  .string()
  .min(1)
  .transform((path) => resolve(path));

const worktreeSettings = {
  worktrees: z
    .strictObject({
      roots: z.array(directory).default([]),
      host: z
        .string()
        .regex(/^[\w.-]{1,253}$/, 'takes letters, digits and . _ -')
        .default(hostname),
      serverUrl: z
        .url({ protocol: /^https?$/, error: 'takes an address such as https://git.example.com' })
        .transform((url) => new URL(url).origin)
        .optional(),
      fetchSeconds: seconds(10),
      gitSeconds: seconds(1800),
    })
    .prefault({}),
};

const token = z
  .strictObject({
    name: z.string().regex(TOKEN_NAME, NAME_HELP),
    secret,
    kind: z.enum(TOKEN_KINDS).default('user'),
    paths: z.array(repoPath).min(1).optional(),
    readPaths: z.array(repoPath).min(1).default([ROOT]),
    roles: z.array(z.enum(ROLES)).default(['push']),
    groups: z.array(z.string().regex(TOKEN_NAME, GROUP_HELP)).default([]),
  })
  .transform((given, context) => {
    const rights = { ...given, paths: given.paths ?? given.readPaths };
    const refused = judgeRights(rights);
    if (refused) context.addIssue(refused.message);
    return rights;
  });

const distinct = (values: string[]): boolean => new Set(values).size === values.length;

const auth = z.strictObject({
  mode: z.enum(['token', 'none']).default('token'),
  anonymousRead: z
    .union([z.boolean(), z.array(repoPath).min(1)], 'takes true, false or a list of paths')
    .prefault(false),
  tokens: z
    .array(token)
    .refine((tokens) => distinct(tokens.map(({ name }) => name)), 'two tokens have the same name')
    .refine((tokens) => distinct(tokens.map(({ secret }) => secret)), 'two tokens have the same secret')
    .default([]),
});

const limits = z.strictObject({
  pushCommits: count(250),
  proposalCommits: count(1000),
  branches: count(2000),
  queueDepth: count(256),
  waitSeconds: seconds(60),
  packBytes: count(2 * GIB),
  // Git enforces this on all its allocations, and needs some room of its own.
  objectBytes: z
    .int()
    .min(MIB)
    .default(512 * MIB),
  commitBytes: count(MIB),
  treeBytes: count(64 * MIB),
  changedFiles: count(1_000_000),
  nesting: count(256),
  pathBytes: count(1024),
  bodyBytes: count(16 * MIB),
  gitProcesses: count(4 * availableParallelism()),
  // Above what a shared token's 64 agents need, and below `queueDepth`, so that no one token can fill the queue.
  tokenRequests: count(200),
  turnSeconds: seconds(300),
  readSeconds: seconds(20),
  scanBytes: count(16 * MIB),
  scanSeconds: seconds(60),
  silenceSeconds: seconds(120),
  freeDiskBytes: z
    .int()
    .min(0)
    .default(128 * MIB),
});

const queue = z.strictObject({
  // One NOTIFY names every operation of a round, and holds 8,000 bytes.
  batchSize: z.int().min(1).max(256).default(64),
  graceSeconds: seconds(1),
  stuckTimeoutSeconds: seconds(60),
  watchdog: z.boolean().default(false),
});

const views = z.strictObject({
  historyCommits: count(1000),
  idleSeconds: seconds(30 * DAY_SECONDS),
});

const runs = z.strictObject({
  silenceSeconds: seconds(30),
  lostTries: count(5),
  retentionSeconds: seconds(14 * DAY_SECONDS),
});

export const settingsSchema = z.strictObject({
  data: z
    .string()
    .min(1)
    .transform((path) => resolve(path))
    .prefault('.trunkline'),
  host: z.string().min(1).default('127.0.0.1'),
  port: z.int().min(0).max(65_535).default(7420),
  publicUrl: origin.optional(),
  temporalUiUrl: z.url({ protocol: /^https?$/ }).optional(),
  // A worker has no default, so that it can share a machine and a settings file with a gateway.
  workerPort: z.int().min(0).max(65_535).optional(),
  logLevel: z.enum(['debug', 'info', 'warn', 'error']).default('info'),
  pushPolicy: z.enum(['trunk', 'review']).default('trunk'),
  allowOverride: z.boolean().default(false),
  importDir: repoPath.refine((path) => path !== ROOT, 'takes a directory below /').prefault('/third-party'),
  cacheBytes: count(32 * MIB),
  temporalConfig: z.string().optional(),
  database: z
    .strictObject({
      url: z
        .string()
        .regex(/^postgres(ql)?:\/\//, 'takes a URL such as postgres://USER@HOST/DATABASE')
        .optional(),
      connections: count(10),
      idleTransactionSeconds: seconds(30),
      silenceSeconds: seconds(15),
    })
    .prefault({}),
  programs: z.strictObject({ postgres: z.string().optional(), temporal: z.string().optional() }).prefault({}),
  auth: auth.prefault({}),
  limits: limits.prefault({}),
  queue: queue.prefault({}),
  views: views.prefault({}),
  runs: runs.prefault({}),
  ...worktreeSettings,
  ...storageSettings,
  ...eventSettings,
  ...lfsSettings,
});

export type Settings = z.output<typeof settingsSchema>;
export type Limits = Settings['limits'];
