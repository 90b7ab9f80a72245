-- Read scopes: where a token may read.

ALTER TABLE tokens ADD read_paths text[] NOT NULL DEFAULT '{/}';
