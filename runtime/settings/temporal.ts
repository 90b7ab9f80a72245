import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TLSConfig } from '@temporalio/client';
import { msToNumber, type Duration } from '@temporalio/common';
import { z } from 'zod';
import { messageOf, PACKAGE_ROOT } from '../files';
import { overlay, readYaml, validate, type Tree } from './document';
import { secret } from './fields';

const duration = z
  .string('takes a duration such as 100ms, 3s, 5m or 1h')
  .regex(/^[1-9]\d*(ms|s|m|h|d)$/, 'takes a duration such as 100ms, 3s, 5m or 1h')
  .transform((text) => msToNumber(text as Duration));

const fileContent = z.string().transform((path, context): Buffer => {
  try {
    return readFileSync(path);
  } catch (error) {
    context.addIssue(messageOf(error));
    return z.NEVER;
  }
});

const schedule = z.union([z.literal('off'), duration], 'takes off, or a duration such as 30s, 5m or 1h');
const retry = z.strictObject({ initialInterval: duration, maximumInterval: duration });
const port = z.int().min(1).max(65_535).optional();

const schema = z.strictObject({
  address: z.string().optional(),
  namespace: z.string(),
  apiKey: secret.optional(),
  tls: z
    .strictObject({
      enabled: z.stringbool().or(z.boolean()).optional(),
      serverName: z.string().optional(),
      caFile: fileContent.optional(),
      certFile: fileContent.optional(),
      keyFile: fileContent.optional(),
    })
    .refine((tls) => !tls.certFile === !tls.keyFile, 'certFile and keyFile go together'),
  taskQueue: z.string(),
  searchAttributes: z.boolean(),
  pushesAtOnce: z.int().min(1),
  worker: z.strictObject({
    workflowTaskSlots: z.int().min(2),
    localActivitySlots: z.int().min(1),
    activitySlots: z.int().min(1),
    cachedWorkflows: z.int().min(2),
    workflowTaskTimeout: duration,
    stickyTimeout: duration,
    shutdownGrace: duration,
  }),
  steps: z.strictObject({
    local: z.strictObject({ startToCloseTimeout: duration, retry }),
    long: z.strictObject({ startToCloseTimeout: duration, heartbeatTimeout: duration, retry }),
  }),
  schedules: z.partialRecord(z.enum(['reap', 'audit', 'expire', 'repack', 'gc']), schedule),
  embedded: z.strictObject({
    port,
    uiPort: port,
    sqlitePragmas: z.record(z.string(), z.string()),
    dynamicConfig: z.record(z.string(), z.unknown()),
  }),
});

export type TemporalSettings = z.output<typeof schema>;

const CLOUD_ADDRESS = /\.(tmprl\.cloud|api\.temporal\.io)(:\d+)?$/;
/** Temporal Cloud bills each heartbeat, and a longer timeout needs fewer. */
const CLOUD_DEFAULTS: Tree = { steps: { long: { heartbeatTimeout: '1m' } } };

/** The packaged temporal.yaml, then the operator's own, then the variables that Temporal's tools read. */
export function loadTemporalSettings(file: string | undefined, env = process.env): TemporalSettings {
  const read = (name: string): string | undefined => env[`TEMPORAL_${name}`]?.trim() || undefined;
  const fromVariables: Tree = {
    address: read('ADDRESS'),
    namespace: read('NAMESPACE'),
    taskQueue: read('TASK_QUEUE'),
    apiKey: read('API_KEY') && '${env:TEMPORAL_API_KEY}',
    tls: {
      enabled: read('TLS'),
      serverName: read('TLS_SERVER_NAME'),
      caFile: read('TLS_SERVER_CA_CERT_PATH') ?? read('TLS_CA'),
      certFile: read('TLS_CLIENT_CERT_PATH') ?? read('TLS_CERT'),
      keyFile: read('TLS_CLIENT_KEY_PATH') ?? read('TLS_KEY'),
    },
  };
  const packaged = readYaml(join(PACKAGE_ROOT, 'temporal.yaml'));
  const given = overlay(file ? readYaml(file) : {}, fromVariables);
  const isCloud = typeof given.address === 'string' && CLOUD_ADDRESS.test(given.address);
  return validate(schema, overlay(packaged, isCloud ? CLOUD_DEFAULTS : {}, given), 'Temporal setting');
}

export interface ConnectionOptions {
  address: string | undefined;
  apiKey: string | undefined;
  tls: TLSConfig | false;
}

/** TLS is on when an API key or any TLS setting is given, unless it is turned off by name. */
export function connectionOptions({ address, apiKey, tls }: TemporalSettings): ConnectionOptions {
  const enabled = tls.enabled ?? Boolean(apiKey ?? tls.serverName ?? tls.caFile ?? tls.certFile);
  return {
    address,
    apiKey,
    tls: enabled && {
      serverNameOverride: tls.serverName,
      serverRootCACertificate: tls.caFile,
      clientCertPair: tls.certFile && tls.keyFile && { crt: tls.certFile, key: tls.keyFile },
    },
  };
}
