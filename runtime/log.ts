import { destination, pino, stdTimeFunctions, type Logger } from 'pino';

export type { Logger };

/** JSON lines on standard error. A full disk loses log lines, never the process. */
export function createLog(level: string): Logger {
  const sink = destination({ fd: 2, sync: true, maxLength: 1 << 20 });
  sink.on('error', () => undefined);
  return pino(
    {
      level,
      base: { pid: process.pid },
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      // `pg` hangs its client, password and all, on some errors.
      redact: { paths: ['err.client'], remove: true },
    },
    sink,
  );
}
