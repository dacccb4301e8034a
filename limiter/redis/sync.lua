-- The one script that changes a shared quota. A member (one limiter) reports
-- what it has spent, holds and needs, and is told what it may have.
--
-- messages.h describes the report and the answer, and docs/processes.md what is
-- stored. Times are milliseconds on Redis's clock. An amount for each dimension
-- is an array of four. Running sums spare a call from visiting every member.

local hash, due, queue = KEYS[1], KEYS[2], KEYS[3]
local id, channel, report = ARGV[1], ARGV[2], cjson.decode(ARGV[3])

local LIFETIME = 5000 -- Of a member that does not report.
local LEARNED_LIFETIME = 600000
local SETTLING = 1500 -- After an outage, for every member to report.
local MINUTE, DAY = 60000, 86400000

local min, max, floor, ceil = math.min, math.max, math.floor, math.ceil

local function zeros() return {0, 0, 0, 0} end

local function load(field)
  local text = redis.call('HGET', hash, field)
  return text and cjson.decode(text)
end

-- Sums are useless without their members, should eviction have taken a key.
local state = redis.call('EXISTS', due) == 1 and load('state')
local time = redis.call('TIME')
local now = time[1] * 1000 + floor(time[2] / 1000)
if not state then
  redis.call('DEL', hash, due, queue)
  state = {
    born = now, at = now, skew = 0, members = 0, weight = 0, held = zeros(),
    claimed = zeros(), used = {}, limits = {}, paused_until = 0,
    stop_serial = 0, settles_at = 0,
  }
end
-- A clock that is set back carries on from where it was.
state.skew = max(state.skew, state.at - now)
now = now + state.skew

local lost = report.born ~= 0 and report.born ~= state.born
local rejoins = lost or report.covered ~= nil
local news = false

---- Limits. A burst of zero means a rolling window, and a window of zero the cap
---- on calls in flight.

local function scope(limit) return limit.dimension .. ':' .. limit.window end

local function refill(limit, ms) return limit.amount * ms / limit.window end

local function capacity(limit)
  return limit.burst > 0 and limit.burst or limit.amount
end

local function level(limit)
  return limit.level or limit.amount - (state.used[scope(limit)] or 0)
end

-- A limit that has lapsed is remembered until it would be whole, in case the
-- member that brought it is only restarting.
local function forgotten_at(limit)
  return limit.lapses + ceil(limit.window * capacity(limit) / limit.amount)
end

for name, limit in pairs(state.limits) do
  if now >= forgotten_at(limit) then
    state.limits[name] = nil
  elseif limit.level then
    limit.level = min(limit.level + refill(limit, now - state.at), limit.burst)
    if now >= limit.lapses then limit.level = max(limit.level, 0) end
  end
end
state.at = now

-- `covered` is how long the spender's share of the refill paid for it.
local function charge_buckets(amounts, covered)
  for _, limit in pairs(state.limits) do
    if limit.level then
      local amount = amounts[limit.dimension]
      if covered then amount = max(amount - refill(limit, covered), 0) end
      limit.level = min(limit.level - amount, limit.burst)
    end
  end
end

local function adopt(offer)
  local name = scope(offer) .. ':' ..
      (offer.learned and 'learned' or offer.amount .. ':' .. offer.burst)
  local old = state.limits[name]
  local limit = old
  -- A newcomer takes a learned bucket for a window until it has seen it refill.
  if not old or offer.fresh and (offer.amount ~= old.amount or offer.burst > old.burst) then
    limit = {
      dimension = offer.dimension, window = offer.window, amount = offer.amount,
      burst = offer.burst, reserve = offer.reserve, learned = offer.learned,
      corrected = old and old.corrected or 0,
    }
    if offer.burst > 0 then
      limit.level = min(offer.level, offer.burst - (state.used[scope(offer)] or 0))
      for _, other in pairs(state.limits) do
        if other.level and scope(other) == scope(offer) then
          limit.level = min(limit.level, other.level)
        end
      end
    end
    state.limits[name], news = limit, true
  end
  limit.lapses = now + (offer.learned and LEARNED_LIFETIME or LIFETIME)
  -- Others spent the refill of an outage too, and have yet to say so.
  if rejoins and limit.level then limit.level = min(limit.level, offer.level) end
end

-- Moves a learned level as headers say, and a given one that is the same limit.
local function correct(correction)
  local learned = state.limits[correction.dimension .. ':' .. MINUTE .. ':learned']
  local read_at = now - correction.age
  if not learned or read_at < (learned.read_at or 0) then return end
  local change = (correction.at_least and max or min)(correction.total - learned.corrected, 0)
  for _, limit in pairs(state.limits) do
    if limit.level and scope(limit) == scope(learned) and limit.amount == learned.amount then
      limit.level = min(limit.level + change, limit.burst)
    end
  end
  learned.corrected, learned.read_at = learned.corrected + change, read_at
end

---- Members. Each counts its own calls in every rolling window, and reports them
---- as {expiry, amount} steps, which run down here once it has gone.

local function count(member, sign)
  if member.alive then
    state.members = state.members + sign
    state.weight = state.weight + sign * member.weight
    for d = 1, 4 do
      state.held[d] = state.held[d] + sign * member.held[d]
      state.claimed[d] = state.claimed[d] + sign * member.claim[d]
    end
  end
  for key, steps in pairs(member.used) do
    local used = state.used[key] or 0
    for _, step in ipairs(steps) do used = used + sign * step[2] end
    state.used[key] = used ~= 0 and used or nil
  end
end

-- Nobody knows whether it spent its slice, so that counts as spent.
local function retire(name, member)
  charge_buckets(member.held)
  for key, steps in pairs(member.used) do
    local dimension, window = string.match(key, '(%d+):(%d+)')
    table.insert(steps, {now + tonumber(window), member.held[tonumber(dimension)]})
  end
  redis.call('ZREM', queue, name)
  return {alive = false, used = member.used}
end

-- Drops the steps that have expired, and returns when the next one does.
local function run_down(member)
  local first
  for key, steps in pairs(member.used) do
    local left = {}
    for _, step in ipairs(steps) do
      if step[1] > now and step[2] > 0 then
        table.insert(left, step)
        first = min(first or step[1], step[1])
      end
    end
    member.used[key] = left
  end
  return first
end

local function store(name, member, look_at)
  redis.call('HSET', hash, 'member:' .. name, cjson.encode(member))
  redis.call('ZADD', due, look_at, name)
end

local before = load('member:' .. id)
if before then count(before, -1) end
redis.call('ZREM', due, id)

for _, name in ipairs(redis.call('ZRANGEBYSCORE', due, '-inf', now, 'LIMIT', 0, 64)) do
  local member = load('member:' .. name)
  count(member, -1)
  if member.alive then member = retire(name, member) end
  local look_at = run_down(member)
  count(member, 1)
  if look_at then
    store(name, member, look_at)
  else
    redis.call('HDEL', hash, 'member:' .. name)
    redis.call('ZREM', due, name)
  end
end

---- The report.

-- A new limit starts from a level that has this spending in it, unless that
-- level is from before an outage.
if not rejoins then charge_buckets(report.spent) end
for _, offer in ipairs(report.limits) do adopt(offer) end
if rejoins then
  charge_buckets(report.spent, report.covered or 0)
  news = news or now >= state.settles_at
  state.settles_at = now + SETTLING
else
  for _, correction in ipairs(report.corrections) do correct(correction) end
end

local pause, stop = report.pause, report.stop
if (pause.fresh or lost) and now + pause.left > max(state.paused_until, now) then
  state.paused_until, news = now + pause.left, true
end
if stop.fresh or lost and stop.reason and not state.stop then
  state.stop = stop.reason and {
    reason = stop.reason,
    ends = stop.ends and now + stop.ends,
    probe = stop.probe and now + stop.probe,
  }
  state.stop_serial, news = state.stop_serial + 1, true
end
if state.stop and state.stop.ends and now >= state.stop.ends then state.stop = nil end

local me = {
  alive = true, weight = report.weight, held = report.held, claim = report.claim,
  used = report.used,
}
for _, steps in pairs(me.used) do
  for _, step in ipairs(steps) do step[1] = now + step[1] end
end
count(me, 1)

---- The grant. Members that need quota form a queue. One is served once there is
---- enough for it and for all ahead of it, so nobody can starve a large call.

local limits = {}
for _, limit in pairs(state.limits) do
  if now < limit.lapses then table.insert(limits, limit) end
end
local claim = {unpack(me.claim)}
local claims = claim[1] + claim[2] + claim[3] + claim[4] > 0
local settling = now < state.settles_at

local function free(limit) return level(limit) - state.held[limit.dimension] end

-- How much more `limit` needs. A call that it cannot hold goes once it is full.
local function shortfall(limit, ahead)
  local d = limit.dimension
  if claim[d] == 0 then return 0 end
  return ahead[d] + min(claim[d] + limit.reserve, capacity(limit)) - free(limit)
end

local function fits(ahead)
  for _, limit in ipairs(limits) do
    if shortfall(limit, ahead) > 0 then return false end
  end
  return true
end

-- While quota is short this stops at one of the first few, and guesses the rest.
local function claims_ahead(place, others)
  local ahead = zeros()
  for i = 0, place - 1 do
    if not fits(ahead) then
      local unseen = redis.call('ZCARD', queue) - 1 - i
      for d = 1, 4 do
        ahead[d] = ahead[d] + (others[d] - ahead[d]) * (place - i) / unseen
      end
      break
    end
    local member = load('member:' .. redis.call('ZRANGE', queue, i, i)[1])
    for d = 1, 4 do ahead[d] = ahead[d] + member.claim[d] end
  end
  return ahead
end

local others, grant = zeros(), zeros()
for d = 1, 4 do others[d] = state.claimed[d] - claim[d] end
local waits, wait, poll = false, 0, 0
if claims and not settling and not fits(others) then
  redis.call('ZADD', queue, 'NX', now, id)
  local place = redis.call('ZRANK', queue, id)
  local ahead = claims_ahead(place, others)
  for _, limit in ipairs(limits) do
    local lacking = shortfall(limit, ahead)
    if lacking > 0 then
      local time_needed = ceil(lacking * limit.window / limit.amount)
      waits, wait = true, max(wait, time_needed)
      -- When a window frees up is known only to those who filled it.
      poll = max(poll, limit.level and time_needed or
                           (1 + place) * max(floor(limit.window / 240), 10))
    end
  end
end

if not waits then
  redis.call('ZREM', queue, id)
  me.claim, state.claimed = zeros(), others
end
if not (waits or settling or report.leaves) then
  local extra = {}
  for _, limit in ipairs(limits) do
    local d = limit.dimension
    local surplus = free(limit) - limit.reserve - others[d] - claim[d]
    -- An idle member takes up to a second to give its slice back.
    if state.members > 1 then surplus = min(surplus, capacity(limit) / 2 - state.held[d]) end
    extra[d] = min(extra[d] or math.huge, report.want[d] - me.held[d] - claim[d],
                   ceil(surplus / 2 / state.members), surplus)
  end
  for d = 1, 4 do
    grant[d] = claim[d] + max(floor(extra[d] or 0), 0)
    me.held[d] = me.held[d] + grant[d]
    state.held[d] = state.held[d] + grant[d]
  end
end

---- The answer.

local function left(at) return at and max(at - now, 0) or -1 end

stop = state.stop or {}
local answer = {
  state.born, state.members, state.weight, settling and 1 or 0,
  others[1] + others[2] + others[3] + others[4] > 0 and 1 or 0,
  waits and 1 or 0, wait, poll, grant[1], grant[2], grant[3], grant[4],
  left(state.paused_until), state.stop_serial, stop.reason or 0, left(stop.ends),
  left(stop.probe),
}
for _, limit in ipairs(limits) do
  for _, value in ipairs({
    limit.dimension, limit.window, limit.amount, limit.burst, limit.reserve,
    limit.learned and 1 or 0, floor(level(limit)), floor(free(limit)), limit.corrected,
  }) do
    table.insert(answer, value)
  end
end

if report.leaves then
  count(me, -1)
  me = retire(id, me)
  local look_at = run_down(me)
  count(me, 1)
  store(id, me, look_at or now)
else
  store(id, me, now + LIFETIME)
end
redis.call('HSET', hash, 'state', cjson.encode(state))

-- The keys outlive all that they say by a minute.
local needed = max(now, state.paused_until)
if state.stop then needed = max(needed, min(state.stop.ends or now + DAY, now + 32 * DAY)) end
for _, limit in pairs(state.limits) do needed = max(needed, forgotten_at(limit)) end
for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, min(needed - now, 400 * DAY) + MINUTE) end

if news then redis.call('PUBLISH', channel, hash) end
return answer
