"""The usual names of columns. A name only proposes a role, and choosing.py asks the values.

Patterns match names in lower case with only their letters and digits. An earlier one wins over a later one.
"""

_ID = "(id|uuid|no|nr|number|code|key)"
_USER = "(user|customer|cust|client|member|visitor|buyer|shopper|reviewer|reader)"
_ITEM = "(item|product|movie|film|article|book|track|song|video|content|game|anime)"
_OTHER_ITEM = (
    "(prod|goods|offer|listing|business|restaurant|hotel|venue|place|poi|artist|album|podcast|episode|show"
    "|recipe|course|app|post|news|job|media)"
)
_ACT = "(event|action|interaction|order|purchase|invoice|transaction|review|rating|visit|view|watch)?"
_EMAIL = f"({_USER}|billing|contact)?email(address|billing)?"
_ANONYMOUS = "(userpseudo|anonymous|anon|distinct|cookie|device|domainuser|(full)?visitor)id"
_QUANTITY = "(qty|quantity)"

ID = f".*({_ID}s?|sku|asin|isbn\\d*|ean|upc|gtin)|{_USER}|{_ITEM}|handle|slug"
OWN_NAME = f"(line)?({_ITEM}|prod).*"
"""A column that says by its name that it describes the item, as "Product name" does and "Title" doesn't."""

USER = (
    f"{_USER}uniqueid",  # Where there is one, the plain id changes with each order.
    f"{_USER}{_ID}|uid",
    _USER,
    f"(account|profile|person){_ID}?",
    f"{_USER}?email|username",
    f"{_USER}(user|external|hashed)id|(dim|fk|source|billing|external|app|crm){_USER}{_ID}",
    f"(player|listener|viewer|student|learner|subscriber|patron|household){_ID}?",
    _EMAIL,
    _ANONYMOUS,
    "sessionid|usersession",
)
ITEM_ID = (
    f"{_ITEM}{_ID}|(lineitem|item|product)?sku{_ID}?|stockcode|iid|asin",
    "variant(id|sku)|isbn|ean|upc|gtin",
)
BASKET = f"({_ITEM}{_ID}?|sku|lineitem)s|{_ITEM}list|basket|cart"
OTHER_ITEM_ID = f"{_OTHER_ITEM}{_ID}|.+sku|parentasin|isbn1[03]|barcode|(?!order|line|cart).+{_ITEM}id"
ITEM = (*ITEM_ID, _ITEM, OTHER_ITEM_ID, _OTHER_ITEM, BASKET, f"({_ITEM}|lineitem)(title|name|description)")
CATALOGUE_KEY = (*ITEM_ID, "id", _ITEM, OTHER_ITEM_ID, f"{_ITEM}ids")

AMOUNT = (
    "(play|listen|view|click|stream)(s|count|cnt)|(num|n|total)(plays|listens|views|clicks)|scrobbles"
    "|(hours|minutes|seconds)(played|watched|listened)?|ms(played|watched|listened)"
    "|(play|watch|listen|dwell)(time|duration)(ms|s|sec|forever)?"
)
LABEL = "label|target|(is)?click(ed)?"
STATUS = "(order|financial|payment|transaction|return)?status|(order|payment)state"
EVENTS = {
    "visitor": (_ANONYMOUS, "sessionid|usersession", _EMAIL),
    "time": (
        f"{_ACT}(timestamp|datetime|ts)(ms|utc)?|unix(review)?time(stamp)?|epoch",
        "(created|occurred|ordered|purchased|viewed|watched|rated)(at|on)",
        f"{_ACT}date(utc)?",
        f"{_ACT}time(ms|utc)?|day|when",
    ),
    "rating": (
        f"({_ITEM}|user|star|review)?rating|stars",
        "(review)?score|overall|liked",
        "(my|your)(rating|score)|rating(val|value|score|given)|starratings?|reviewstars",
    ),
    "event": (
        "(event|action|interaction|behaviou?r)(type|name)?",
        "(feedback|activity)(type|name)",
        "(order|financial)?status",
        STATUS,
        "type",
    ),
    "quantity": (
        f"(lineitem)?{_QUANTITY}",
        f"({_ITEM}|order|ordered|ti){_QUANTITY}|{_QUANTITY}(ordered|sold|purchased)|units",
    ),
    "order": (
        "orderid",
        f"order{_ID}",
        f"(invoice|basket|receipt|transaction|purchase|sale|bill|tiorder){_ID}"
        "|(order)?incrementid|order(name|ref|reference)",
        "order|invoice|basket|receipt|transaction",
    ),
    "weight": (f"({_ACT}|sample)weight", LABEL, AMOUNT),
}
LOOSE = {
    "time": ".*(time|stamp|date|dt|ts|at|created|added).*|t",
    "rating": "label|feedback",
    "event": ".*(status|state|type|kind|action|event|activity|feedback|verb)",
}
"""Names that propose a role only weakly, so that the values must speak for it clearly."""
NOT_EVENT_TIME = (
    ".*(birth|dob|signup|regist|joined|since|login|first|release|publi|launch|expir|valid|due|ship|deliver"
    f"|cancel|refund|return|export|load|sync).*|({_USER}|account|product).*"
)
UNDONE = (
    f"(is|was|has|{_QUANTITY})?(returned|refunded|cancell?ed)(at|on|date|flag|{_QUANTITY})?"
    f"|(return|refund|cancel(l?ation)?)(date|flag|{_QUANTITY})"
)
SHOP_COLUMN = f".*(price|sku|{_QUANTITY}).*"

NUMBERED_GENRE = f"{_ITEM}?(genre|category)(l|level)?\\d"
# Beside a user, a bare "name" is likelier a person's than an item's.
INLINE_FACTS = {
    "title": (f"({_ITEM}|lineitem)(title|name)", "title", f"{_OTHER_ITEM}(title|name)"),
    "genres": (
        f"{_ITEM}?(genres?|categor(y|ies)(name)?)|{NUMBERED_GENRE}",
        f"{_ITEM}type(name)?|categorycode",
        f"(main|primary|google{_ITEM}|{_OTHER_ITEM})categor(y|ies)|category(path|tree|list)|listedin",
    ),
    "tags": (f"{_ITEM}?(tags|keywords)",),
    "description": (f"{_ITEM}?description", "overview|plot|synopsis"),
    "year": (
        "(release|publication)year|yearofpublication",
        "year",
        "originalpublicationyear|yearpublished|yearofrelease",
    ),
}
FACTS = INLINE_FACTS | {
    "title": (
        "title",
        f"{_ITEM}(title|name)",
        "name",
        f"({_OTHER_ITEM}|display|original|primary|post)(title|name)",
    ),
    "genres": (
        *INLINE_FACTS["genres"],
        "type|department",
        "class|(department|productgroup|section)(name)?|collections?|labels",
    ),
    "description": (
        *INLINE_FACTS["description"],
        "summary",
        "body(html)?|(short|long|detail|prod)?desc(ription)?(html)?",
    ),
    "year": (*INLINE_FACTS["year"], "(release|publication)date"),
}
FAMILY = ("parent(id|sku)?", "handle|itemgroupid")
"""What ties the rows of one product's variants together."""
SHOWN = "(is)?(available|availability|instock|published|active|enabled|visible)|stockstatus"
HIDDEN = "(is)?(hidden|discontinued|deleted|archived|outofstock|soldout|unavailable)"
PRODUCT_STATUS = f"({_ITEM}|post)?status"

LIKELY_ATTRIBUTE = f"({_ITEM}|lineitem|unit)?(price|brand|vendor|manufacturer|colou?r|size)"
NO_ATTRIBUTE = (
    f"{ID}|.*(url|link|src|image|photo|cost|margin|profit|supplier|wholesale|internal|notes?|email).*"
)
