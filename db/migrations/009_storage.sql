-- Up Migration

-- While it holds up landings, GC reads only the operations that finished since it last looked.
CREATE INDEX operations_done ON operations (finished_at) WHERE state = 'done';
