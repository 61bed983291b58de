-- A record changes by compare-and-swap. That alone would starve the client furthest from the
-- server, so after a conflict a client claims the record. The oldest ticket gets the claim.
local record, claim = KEYS[4], KEYS[5]
local operation, ticket = ARGV[3], tonumber(ARGV[4])
local claimant = tonumber(redis.call('GET', claim))

if operation == 'read' then
  if ticket > 0 and (not claimant or ticket <= claimant) then
    -- Enough for a round trip between continents. A killed claimant delays others by no more.
    redis.call('SET', claim, ARGV[4], 'PX', 300)
  elseif ticket > 0 then
    return { false, 0, ticket - claimant }
  end
  redis.call('EXPIRE', record, lifetime)
  return { redis.call('GET', record), clock(), 0 }
end

if claimant == ticket then
  redis.call('DEL', claim)
elseif claimant then
  return 0
end

if operation == 'swap' then
  -- ARGV[6] is absent if the record was.
  if redis.call('GET', record) ~= (ARGV[6] or false) then
    return 0
  end
  redis.call('SET', record, ARGV[5], 'EX', lifetime)
end
return 1
