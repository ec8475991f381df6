-- For a cluster named iolens, whose shards each have schema.sql in the database iolens_shard.
-- Apply it on each server that daemons or readers connect to.

CREATE TABLE IF NOT EXISTS iolens.shipments AS iolens_shard.shipments
ENGINE = Distributed(iolens, iolens_shard, shipments, cityHash64(host));

CREATE TABLE IF NOT EXISTS iolens.measures AS iolens_shard.measures
ENGINE = Distributed(iolens, iolens_shard, measures, cityHash64(host));

CREATE TABLE IF NOT EXISTS iolens.stacks AS iolens_shard.stacks
ENGINE = Distributed(iolens, iolens_shard, stacks, id);
