import { isGrpcServiceError } from '@temporalio/client';
import { UserError } from '../core/user-error';
import { messageOf } from '../runtime/files';
import { SEARCH_ATTRIBUTES, type Workflows } from '../runtime/workflows';

/** The first version that can join a running workflow as it is asked to start it. */
const OLDEST_SERVER = '1.24';
const KEYWORD = 2;
/** gRPC's statuses. */
const INVALID_ARGUMENT = 3;
const ALREADY_EXISTS = 6;

/** Throws, naming the cause, unless a worker could work in the namespace. It changes nothing. */
export async function checkNamespace(workflows: Workflows): Promise<void> {
  const { client, settings } = workflows;
  const { namespace } = settings;
  const [{ serverVersion }] = await workflows
    .call(() =>
      Promise.all([client.workflowService.getSystemInfo({}), client.workflowService.describeNamespace({ namespace })]),
    )
    .catch((error: unknown) => {
      throw new UserError(`Cannot work in the Temporal namespace ${namespace}: ${messageOf(error)}`);
    });
  requireServerVersion(serverVersion);
}

/** A server that gives no number, as a hosted one may not, is taken to be new. */
export function requireServerVersion(version: string): void {
  if (/^[1-9]\d*\.\d+/.test(version) && version.localeCompare(OLDEST_SERVER, 'en', { numeric: true }) < 0) {
    throw new UserError(`Temporal's server is version ${version}. Trunkline needs ${OLDEST_SERVER} or later.`);
  }
}

/** Temporal refuses to start a workflow whose search attributes its namespace lacks. True if some had to be added. */
export async function ensureSearchAttributes(workflows: Workflows): Promise<boolean> {
  const { client, settings } = workflows;
  const { namespace } = settings;
  const missing = await findMissingAttributes(workflows);
  if (missing.length === 0) return false;
  const searchAttributes = Object.fromEntries(missing.map((name) => [name, KEYWORD]));
  try {
    await workflows.call(() => client.connection.operatorService.addSearchAttributes({ namespace, searchAttributes }));
  } catch (error) {
    if (statusOf(error) === ALREADY_EXISTS) return false;
    throw new UserError(
      `The Temporal namespace ${namespace} needs the Keyword search attributes ${missing.join(', ')}, and adding ` +
        `them failed: ${messageOf(error)}. Add them, or set searchAttributes: false in your Temporal settings.`,
    );
  }
  return true;
}

/** It asks by counting, which needs no operator's rights. Temporal Cloud gives a worker none. */
async function findMissingAttributes(workflows: Workflows): Promise<string[]> {
  const { namespace, searchAttributes } = workflows.settings;
  const missing: string[] = [];
  for (const { name } of searchAttributes ? Object.values(SEARCH_ATTRIBUTES) : []) {
    const request = { namespace, query: `${name} = ''` };
    try {
      await workflows.call(() => workflows.client.workflowService.countWorkflowExecutions(request));
    } catch (error) {
      // Only a query that is refused as wrong says anything about the attribute.
      if (statusOf(error) !== INVALID_ARGUMENT) {
        throw new UserError(`Cannot search the Temporal namespace ${namespace}: ${messageOf(error)}`);
      }
      missing.push(name);
    }
  }
  return missing;
}

function statusOf(error: unknown): number | undefined {
  return isGrpcServiceError(error) ? error.code : undefined;
}
