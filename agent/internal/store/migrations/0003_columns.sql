-- What a query selects or sums by is a column. Times are Unix milliseconds.
ALTER TABLE jobs ADD created     INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD ran_ms      INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD waited_ms   INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD waited_for  TEXT    NOT NULL DEFAULT '';
ALTER TABLE jobs ADD pauses      INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD orphan      INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD outcome     TEXT    NOT NULL DEFAULT '';
ALTER TABLE jobs ADD resource    TEXT    NOT NULL DEFAULT '';
ALTER TABLE jobs ADD repository  TEXT    NOT NULL DEFAULT '';
ALTER TABLE jobs ADD command     TEXT    NOT NULL DEFAULT ''; -- its label
ALTER TABLE jobs ADD peak_memory INTEGER NOT NULL DEFAULT 0;

UPDATE jobs SET (created, ran_ms, waited_ms, outcome, resource, repository, command, peak_memory) = (
	SELECT created, coalesce(ended - started, 0), iif(resource = '', 0, coalesce(started, ended, created) - created),
		outcome, resource, repository, command, peak_memory
	FROM (SELECT
		coalesce(round(1000 * unixepoch(body ->> '$.job.created', 'subsec')), 0) AS created,
		round(1000 * unixepoch(body ->> '$.job.started', 'subsec')) AS started,
		round(1000 * unixepoch(body ->> '$.job.ended', 'subsec')) AS ended,
		iif(live, '', coalesce(body ->> '$.life.transitions[#-1].reason', '')) AS outcome,
		coalesce(body ->> '$.job.resource', '') AS resource,
		coalesce(body ->> '$.job.project_root', '') AS repository,
		coalesce(body ->> '$.job.label', '') AS command,
		coalesce(body ->> '$.job.peak_memory', 0) AS peak_memory
		LIMIT 1) -- keeps SQLite from copying each expression to where it is used
) WHERE json_valid(body);

DROP INDEX jobs_by_user;
CREATE INDEX jobs_by_user ON jobs (uid, container, created);
CREATE INDEX jobs_by_time ON jobs (created);
-- All that a report reads, so that it reads no body. A job enters it once, as it completes.
CREATE INDEX jobs_usage ON jobs (created, uid, container, ran_ms, waited_ms, waited_for, pauses, orphan, outcome, command, peak_memory, live)
	WHERE NOT live;

-- Duration, cores and more, as JSON. Empty where only the size is known.
ALTER TABLE sizes ADD past TEXT NOT NULL DEFAULT '';

-- What the next daemon needs besides the jobs: sessions, news for conversations, a pause.
CREATE TABLE state (
	name TEXT PRIMARY KEY,
	body TEXT NOT NULL -- JSON
) WITHOUT ROWID;
