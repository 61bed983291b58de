-- The cache is one hash, so that eviction touches no key that the script has not declared.
-- Its field 'bytes' is the total size, and an entry's field is its key after a colon.
-- `uses` orders those fields by when they were last used.
local operation = ARGV[3]
local now = clock()
local expired_before = now - lifetime * 1000000

-- A server short of memory may have evicted one of the two keys.
if operation == 'clear' or redis.call('EXISTS', values, uses) == 1 then
  redis.call('UNLINK', values, uses)
end

local function bytes()
  return tonumber(redis.call('HGET', values, 'bytes')) or 0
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

if operation == 'usage' then
  return { redis.call('ZCARD', uses), bytes() }
elseif operation == 'load' then
  local field = ':' .. ARGV[4]
  if (tonumber(redis.call('ZSCORE', uses, field)) or 0) < expired_before then
    return false
  end
  touch(field)
  return redis.call('HGET', values, field)
elseif operation == 'save' then
  local field, limit, value = ':' .. ARGV[4], tonumber(ARGV[5]), ARGV[6]
  remove(field)
  if value and not is_full then
    redis.call('HSET', values, field, value, 'bytes', bytes() + #field - 1 + #value)
    touch(field)
  end
  -- The server does nothing else meanwhile, so a long eviction takes several calls.
  for _ = 1, 1000 do
    local oldest = redis.call('ZRANGE', uses, 0, 0, 'WITHSCORES')
    if not oldest[1] or (bytes() <= limit and tonumber(oldest[2]) >= expired_before) then
      return 1
    end
    remove(oldest[1])
  end
  return 0
end
