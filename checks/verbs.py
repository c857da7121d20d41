"""The verbs, in English and Chinese, that tell a tool that changes something from one that only looks."""

from __future__ import annotations

import re
from functools import lru_cache

READING = frozenset(
    "get list search find fetch read query lookup look retrieve show view describe check count calculate compute "
    "think browse inspect validate verify estimate preview compare analyze analyse summarize summarise explain "
    "translate convert grep glob ls cat is has can ask wait sleep monitor track load download scan detect "
    "recommend suggest evaluate parse extract classify locate identify authenticate".split()
)
WRITING = frozenset(
    "create add insert make put write save store upload append register submit update modify change edit set "
    "rename move replace patch apply reset toggle turn enable disable activate deactivate suspend resume "
    "restore upgrade downgrade renew extend reschedule rebook assign unassign grant revoke approve reject "
    "accept decline confirm close reopen lock unlock block unblock mark delete remove cancel drop clear purge "
    "destroy terminate kill stop start restart reboot install uninstall deploy publish push merge send notify "
    "invite subscribe unsubscribe pay buy sell withdraw reserve redeem enroll refuel provision migrate "
    "overwrite freeze unfreeze void resolve launch trigger fund mute unmute ban pin unpin sync import "
    "rollback revert undo unarchive unlink attach detach adjust increase decrease place upsert rm mv cp mkdir".split()
)
ALSO_NOUNS = frozenset(
    "book order refund return exchange transfer charge purchase deposit checkout schedule post reply forward "
    "email mail message comment archive label tag share issue record log commit release copy link plot ship "
    "trade like follow vote rate sign pause play credit".split()
)
"""These write only where nothing else in the name says otherwise: `refund` does, and `refund_policy` does not."""

_FETCHING = frozenset("get list search find fetch read query lookup retrieve".split())
_THINGS_READ = frozenset(
    "status info information detail details history policy policies eligibility options rules summary stats "
    "statistics report data id ids total amount price quote rates availability balance score reader tool api".split()
)
_CHINESE = re.compile(
    r"(?P<read>查询|查看|查找|获取|搜索|检索|读取|列出|计算|检查|统计)"
    r"|创建|新建|新增|添加|修改|更新|更改|变更|编辑|删除|移除|取消|发送|转发|回复|提交|预订|预约|下单|退款|退货|换货"
    r"|改签|支付|付款|转账|设置|写入|保存|上传|发布|开通|关闭|注销|绑定"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
_NAMESPACE = re.compile(r"\.|__|/|::?")
# These verbs write only with certain objects: `open_account` does, and `open_file` does not.
_PHRASAL = re.compile(
    r"^(?:check_?(?:in|out)|(?:execute|process|initiate|open|file|request|raise|complete)_(?:\w{1,20}_)?"
    r"(?:trade|order|payment|transfer|transaction|refund|return|exchange|account|ticket|case|claim|dispute|task)s?)$",
    re.I,
)


@lru_cache(maxsize=4_096)
def name_words(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))


def name_writes(name: str) -> bool | None:
    """The first verb decides, after any namespace such as `email.`. None where there is no verb."""
    own = _NAMESPACE.split(name)[-1]
    words = name_words(own)
    if _PHRASAL.match("_".join(words)):
        return True
    if (found := _first_verb(own, words)) is not None:
        return found
    if words and words[0] in ALSO_NOUNS and _THINGS_READ.isdisjoint(words):
        return True
    return None


def is_look_up(name: str) -> bool:
    """Whether it fetches facts. A calculator or a scratchpad only reads, but fetches none."""
    return not _FETCHING.isdisjoint(name_words(name)) or bool(re.search("查|获取|搜索|检索|读取", name))


def description_writes(description: str) -> bool | None:
    """By the verb that opens it, as in "Cancels a booking" or "Use this tool to cancel a booking"."""
    opening = re.split(r"[.。\n]", description[:200], maxsplit=1)[0]
    words = [re.sub(r"(?<=[^s])s$", "", word) for word in name_words(opening)]
    after_to = words[words.index("to") + 1 :] if "to" in words[:7] else []
    for verb in (*words[:1], *after_to[:1]):
        # "Returns the weather" is how a read is described.
        if verb in READING or verb == "return":
            return False
        if verb in WRITING or verb in ALSO_NOUNS:
            return True
    return _first_verb(opening, ())


def _first_verb(text: str, words: tuple[str, ...]) -> bool | None:
    for word in words:
        if word in READING or word in WRITING:
            return word in WRITING
    chinese = _CHINESE.search(text)
    return not chinese["read"] if chinese else None
