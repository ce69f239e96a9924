-- What the catalog's queries use of SQLite's dialect, for PostgreSQL.

CREATE TABLE format (version INTEGER NOT NULL);

CREATE FUNCTION instr(text, text) RETURNS integer IMMUTABLE RETURN strpos($1, $2);
CREATE FUNCTION min(bigint, bigint) RETURNS bigint IMMUTABLE RETURN least($1, $2);
CREATE FUNCTION max(bigint, bigint) RETURNS bigint IMMUTABLE RETURN greatest($1, $2);
CREATE FUNCTION julianday(text) RETURNS timestamptz STABLE RETURN $1::timestamptz;

-- Text cannot hold a NUL, so PostgreSQL refuses any JSON that spells one.
CREATE FUNCTION as_json(text) RETURNS json IMMUTABLE RETURN replace($1, '\u0000', '\ufffd')::json;
CREATE FUNCTION json_field(text, text) RETURNS text IMMUTABLE RETURN as_json($1) ->> $2;
CREATE OPERATOR ->> (LEFTARG = text, RIGHTARG = text, FUNCTION = json_field);
CREATE FUNCTION json_each(text) RETURNS TABLE (value text) IMMUTABLE
    BEGIN ATOMIC SELECT json_array_elements_text(as_json($1)); END;

-- `+column` keeps SQLite from using an index, and means nothing here.
CREATE FUNCTION unchanged(text) RETURNS text IMMUTABLE RETURN $1;
CREATE OPERATOR + (RIGHTARG = text, FUNCTION = unchanged);

-- The end of an INSERT that makes it SQLite's INSERT OR REPLACE.
CREATE FUNCTION or_replace(text) RETURNS text STABLE RETURN (
    SELECT format('ON CONFLICT ON CONSTRAINT %s_pkey DO UPDATE SET ', $1)
        || string_agg(format('%1$I = excluded.%1$I', attname), ', ' ORDER BY attnum)
    FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND attgenerated = ''
);
