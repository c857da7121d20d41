-- Moves the oldest messages of the queue to a list of their own, and returns them, oldest first.
local queue, index, holder, singly = unpack(KEYS)
local now, most, room = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

if tonumber(redis.call('GET', singly) or 0) > 0 then
  redis.call('DECR', singly)
  return {}
end
local messages = {}
while #messages < most do
  local message = redis.call('LINDEX', queue, -1)
  if not message or #message > room then break end
  if #messages == 0 then redis.call('ZADD', index, now, holder) end
  redis.call('LMOVE', queue, holder, 'RIGHT', 'LEFT')
  room = room - #message
  messages[#messages + 1] = message
end
return messages
