-- Returns a whole list to the head of the queue, in its order. A fourth key counts the messages moved.
local queue, index, holder, counter = unpack(KEYS)

local moved = 0
while redis.call('LMOVE', holder, queue, 'LEFT', 'RIGHT') do moved = moved + 1 end
redis.call('ZREM', index, holder)
if counter then redis.call('INCRBY', counter, moved) end
