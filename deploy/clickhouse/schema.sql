-- The fleet store, in the current database. docs/fleet.md describes it.

-- A row here commits one host's minute. Measures count only under the highest batch of a host and
-- start_ns, so an insert that was cut short or repeated changes no answer.
CREATE TABLE IF NOT EXISTS shipments
(
    minute DateTime,
    batch UInt64,
    start_ns Int64,
    end_ns Int64,
    resolution_ns Int64,
    span_starts Array(Int64),
    span_ends Array(Int64),
    host String,
    kernel String,
    label_names Array(String),
    label_values Array(String)
)
ENGINE = MergeTree
PARTITION BY toYYYYMMDD(minute)
ORDER BY (toStartOfHour(minute), host, start_ns);

-- The rows of profile.proto. A table's header and losses are rows too, so that one query gives
-- sums and the time that they cover from the same shipments. In a header, `total` is that time,
-- `events` those uncounted, `samples` the time thinned, `bytes` the time capped, `errors` the time
-- for which cycles had their time, and `largest` the table's place. In a row of cycles, `bytes` is
-- their time in nanoseconds. The count of bucket 65535 is a row's `unended`, as two's complement.
CREATE TABLE IF NOT EXISTS measures
(
    minute DateTime,
    batch UInt64,
    event String,
    table_name String,
    value_unit String,
    part Enum8('header' = 0, 'loss' = 1, 'total' = 2, 'sample' = 3),
    detail String,
    stack UInt64,
    events UInt64,
    total UInt64,
    largest UInt64,
    samples UInt64,
    bytes UInt64,
    errors UInt64,
    buckets Array(UInt16),
    bucket_counts Array(UInt64),
    `host` String,
    `kernel` String,
    `comm` String,
    `pid` String,
    `cgroup` String,
    `unit` String,
    `container` String,
    `device` String,
    `kname` String,
    `partition` String,
    `level` String,
    `op` String,
    `stage` String,
    `action` String,
    `since` String,
    `request` String,
    `punted` String,
    `state` String,
    `syscall` String,
    `type` String,
    `lock` String,
    `class` String,
    `caller` String,
    `holder` String,
    `tree` String,
    label_names Array(String),
    label_values Array(String)
)
ENGINE = MergeTree
PARTITION BY toYYYYMMDD(minute)
ORDER BY (event, table_name, part, toStartOfHour(minute), host, stack, minute);

-- Frames, leaf first. Hosts send a stack again each day that they see it, and merges keep one copy.
CREATE TABLE IF NOT EXISTS stacks
(
    id UInt64,
    seen Date,
    modules Array(String),
    build_ids Array(String),
    symbols Array(String),
    offsets Array(UInt64),
    biases Array(UInt64),
    namesakes Array(UInt32),
    in_kernel Array(UInt8)
)
ENGINE = ReplacingMergeTree(seen)
ORDER BY id
SETTINGS index_granularity = 256;
