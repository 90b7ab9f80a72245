// What the server has been doing, summed up for people to look at.
import type { Item } from '../core/api';
import { all, sql, type Db } from './sql';

interface Landings {
  landed: number;
  medianSeconds: number | null;
  p95Seconds: number | null;
}

type Minute = Landings & { start: Date };

/** The present minute and the 59 before it. */
export async function readActivity(db: Db): Promise<{ hour: Landings; minutes: Minute[] }> {
  // ROLLUP adds a row for the whole hour, with no start.
  const [hour, ...minutes] = await all<Minute>(
    db,
    sql`WITH landings AS (
          SELECT date_trunc('minute', finished_at) AS start, extract(epoch FROM finished_at - created_at)::float8 AS seconds
          FROM operations
          WHERE state = 'done' AND kind IN ('push', 'attach', 'integration')
            AND finished_at >= date_trunc('minute', now()) - interval '59 minutes'
        )
        SELECT start, count(seconds)::integer AS landed,
               percentile_disc(0.5) WITHIN GROUP (ORDER BY seconds) AS median_seconds,
               percentile_disc(0.95) WITHIN GROUP (ORDER BY seconds) AS p95_seconds
        FROM generate_series(date_trunc('minute', now()) - interval '59 minutes', now(), interval '1 minute') AS start
        LEFT JOIN landings USING (start)
        GROUP BY ROLLUP (start) ORDER BY start NULLS FIRST`,
  );
  return { hour: hour as Landings, minutes };
}

export function describeRunners(db: Db, silenceSeconds: number): Promise<Item<'GET /runners'>[]> {
  return all(
    db,
    sql`SELECT name, token, paths, jobs, (
          SELECT coalesce(jsonb_agg(jsonb_build_object('id', id, 'check', check_name, 'path', path) ORDER BY id), '[]')
          FROM runs WHERE state = 'running' AND runner_id = runners.id
        ) AS running
        FROM runners WHERE seen_at > now() - make_interval(secs => ${silenceSeconds}) ORDER BY name, id`,
  );
}
