-- Runs before every script. KEYS[1] holds the store's format version, ARGV[1] is ours, and ARGV[2]
-- is how many seconds a key is kept unused. KEYS[2] and KEYS[3] are the cache. What follows them is
-- the script's own.
local values, uses = KEYS[2], KEYS[3]
local lifetime = tonumber(ARGV[2])
local format = redis.call('GET', KEYS[1])
if format and format ~= ARGV[1] then
  return redis.error_reply('FORMAT ' .. (tonumber(format) or 'unknown'))
end

-- A server that is out of memory refuses only a script's first write. So that write is a test, and
-- if it is refused the cache is dropped, to leave room for the records.
local probe = redis.pcall('SET', KEYS[1], ARGV[1], 'NX', 'EX', lifetime)
local is_full = type(probe) == 'table' and probe.err and probe.err:find('OOM')
if is_full then
  redis.call('UNLINK', values, uses)
end

if redis.call('TTL', KEYS[1]) < lifetime - 3600 then
  redis.call('SET', KEYS[1], ARGV[1], 'EX', lifetime)
end

-- In microseconds, which a Lua number holds exactly.
local function clock()
  local time = redis.call('TIME')
  return time[1] * 1000000 + time[2]
end

