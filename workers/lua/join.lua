-- Adds messages to a list only while its index still names it, and returns whether it did.
local index, holder = unpack(KEYS)

if not redis.call('ZSCORE', index, holder) then return 0 end
redis.call('LPUSH', holder, unpack(ARGV))
return 1
