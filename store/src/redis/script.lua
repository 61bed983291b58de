-- Runs a list of steps, each a name and its arguments. Every reply is { bytes, number, clock }.
local keys_taken, arguments_taken = 0, 0
local function key()
  keys_taken = keys_taken + 1
  return KEYS[keys_taken]
end
local function argument()
  arguments_taken = arguments_taken + 1
  return ARGV[arguments_taken]
end

-- The cache is one hash, so that eviction touches no undeclared key. Its field 'bytes' is the total
-- size, and an entry's field is its key after a colon. `uses` orders those fields by last use.
local format, values, uses = key(), key(), key()
local version, lifetime = argument(), tonumber(argument())

local found = redis.call('GET', format)
if found and found ~= version then
  return redis.error_reply('FORMAT ' .. (tonumber(found) or 'unknown'))
end

-- A server that is out of memory refuses only a script's first write. So that write is a test, and
-- if it is refused the cache is dropped, to leave room for the records. The server may also have
-- evicted one of the cache's two keys.
local probe = redis.pcall('SET', format, version, 'NX', 'EX', lifetime)
local is_full = type(probe) == 'table' and probe.err and probe.err:find('OOM')
if is_full or redis.call('EXISTS', values, uses) == 1 then
  redis.call('UNLINK', values, uses)
end
if redis.call('TTL', format) < lifetime - 3600 then
  redis.call('SET', format, version, 'EX', lifetime)
end

-- In microseconds, which a Lua number holds exactly.
local now
local steps = {}

function steps.read()
  local record = key()
  redis.call('EXPIRE', record, lifetime)
  return redis.call('GET', record), 0
end

function steps.swap()
  local record, existed, old, new = key(), argument() == '1', argument(), argument()
  if redis.call('GET', record) ~= (existed and old) then
    return false, 0
  end
  redis.call('SET', record, new, 'EX', lifetime)
  return false, 1
end

local function frame(payload)
  return struct.pack('<I4I4I4', #payload, now % 2 ^ 32, math.floor(now / 2 ^ 32)) .. payload
end

-- The core's `Append`, in which an empty argument is an absent one. It returns nothing, and so ends
-- the list, unless the record is missing or is an unpadded log with this header.
function steps.append()
  local log, header, offset = key(), argument(), tonumber(argument())
  local anchor, snapshot, entry = argument(), argument(), argument()
  local start = redis.call('GETRANGE', log, 0, #header - 1)
  if start ~= '' and (start ~= header or redis.call('GETRANGE', log, -1, -1) == '\0') then
    return
  end
  local tail = redis.call('GETRANGE', log, offset - #anchor, -1)
  if offset > 0 and tail:sub(1, #anchor) == anchor then
    tail = tail:sub(#anchor + 1)
  else
    offset, tail = 0, start == '' and header or redis.call('GET', log)
  end
  if entry ~= '' then
    tail = tail .. frame(entry)
    if offset > 0 and snapshot ~= '' then
      start = header .. frame(snapshot)
      offset = #start
      redis.call('SET', log, start .. tail)
    else
      redis.call('APPEND', log, start == '' and tail or frame(entry))
    end
  end
  redis.call('EXPIRE', log, lifetime)
  return tail, offset
end

local function bytes()
  return tonumber(redis.call('HGET', values, 'bytes')) or 0
end

local function is_expired(used)
  return (tonumber(used) or 0) < now - lifetime * 1000000
end

local function touch(field)
  redis.call('ZADD', uses, now, field)
  redis.call('EXPIRE', values, lifetime)
  redis.call('EXPIRE', uses, lifetime)
end

local function remove(field)
  local size = #field - 1 + redis.call('HSTRLEN', values, field)
  if redis.call('HDEL', values, field) == 1 then
    redis.call('HSET', values, 'bytes', bytes() - size)
  end
  redis.call('ZREM', uses, field)
end

function steps.load()
  local field = ':' .. argument()
  if is_expired(redis.call('ZSCORE', uses, field)) then
    return false, 0
  end
  touch(field)
  return redis.call('HGET', values, field), 0
end

-- The server does nothing else meanwhile, so a long eviction takes several calls: 1 asks for another.
function steps.evict()
  local limit = tonumber(argument())
  for _ = 1, 1000 do
    local oldest = redis.call('ZRANGE', uses, 0, 0, 'WITHSCORES')
    if not oldest[1] or (bytes() <= limit and not is_expired(oldest[2])) then
      return false, 0
    end
    remove(oldest[1])
  end
  return false, 1
end

function steps.save()
  local field, fits, value = ':' .. argument(), argument() == '1', argument()
  remove(field)
  if fits and not is_full then
    redis.call('HSET', values, field, value, 'bytes', bytes() + #field - 1 + #value)
    touch(field)
  end
  return steps.evict()
end

function steps.clear()
  return false, redis.call('UNLINK', values, uses)
end

function steps.entries()
  return false, redis.call('ZCARD', uses)
end

function steps.bytes()
  return false, bytes()
end

local replies = {}
for name in argument do
  local time = redis.call('TIME')
  now = time[1] * 1000000 + time[2]
  local value, number = steps[name]()
  if not number then
    break
  end
  replies[#replies + 1] = { value, number, now }
end
return replies
