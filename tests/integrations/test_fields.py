"""Walk each SDK's message type: a text field is read, or it is listed here with the reason."""

import pytest
from moderation.integrations.reading import discord, telegram

from moderation.domain.chat_text import slack_text
from tests.support.sdk_types import MARK, Types


def names(**reasons):
    return {name for listed in reasons.values() for name in listed.split()}


TELEGRAM = names(
    ids_and_codes="""
        file_id file_unique_id file_path mime_type codec custom_emoji_id icon_custom_emoji_id id
        guest_query_id business_connection_id reply_to_poll_option_id media_group_id effect_id type
        persistent_id option_persistent_id owned_gift_id foursquare_id foursquare_type point style
        google_place_id google_place_type language date_time_format country_codes currency state
        align valign last_resale_currency anchor_name reference_name
    """,
    never_shown="""
        callback_data data start_parameter vcard switch_inline_query bot_username query
        switch_inline_query_current_chat forward_text passport_data
    """,
    given_again_in_the_text="""
        email_address bank_card_number username hashtag cashtag bot_command alternative_text
    """,
    worded_by_telegram="""
        emoji set_name label successful_payment refunded_payment connected_website comment reason
        write_access_allowed chat_background_set origin community
    """,
    someone_elses="""
        forward_origin forward_sender_name forward_signature poll_option_deleted users_shared
        chat_shared
        User Chat UniqueGift reply_to_message pinned_message checklist_message
        poll_message giveaway_message suggested_post_message
    """,
    about_the_sender="sender_tag author_signature",
)
DISCORD = names(
    ids_and_codes="""
        id channel_id guild_id webhook_id application_id attachment_id custom_id sku_id nonce
        timestamp edited_timestamp expiry content_type waveform proxy_url proxy_icon_url icon_url
        mention_roles message_reference values
    """,
    pictures_and_their_addresses="image thumbnail video media file emoji attachments.url",
    worded_by_discord_or_the_servers_admins="""
        provider sticker_items activity application role_subscription_data call
        purchase_notification interaction interaction_metadata mention_channels
    """,
    someone_elses="referenced_message reactions mentions thread",
    the_writer="message.author member",
)
SLACK = names(
    ids_and_codes="""
        type subtype block_id action_id external_id call_id id source style color callback_id
        format timezone default_to_current_conversation filetypes slack_file icon status task_id
        level markdown_in visible_to_user_ids width include grid_lines horizontal_alignment align
        language max_value min_value initial_channel initial_channels initial_conversation
        initial_conversations initial_user initial_users initial_date initial_time
    """,
    pictures_and_their_addresses="""
        image_url thumb_url thumbnail_url author_icon footer_icon provider_icon_url icon_url
    """,
    never_shown="fallback agent_prompt agent_prompt_display disconnect_url",
    about_the_reader="connected_context connected_identity",
)


# The SDK also takes a plain string for these, and sends it as an object whose `text` is read.
SLACK_SHORTHANDS = {
    *("SectionBlock.fields", "InputBlock.element", "ConfirmObject.confirm", "ConfirmObject.deny"),
}


def telegram_fields():
    types = Types("aiogram", "types/*.py", TELEGRAM)
    for path, sent in types.text_fields("Message", "message"):
        yield path, telegram.text_of({"external_reply": {}} | sent)


def discord_fields():
    types = Types("discord", "types/*.py", DISCORD, ["ComponentBase"])
    for path, sent in types.text_fields("Message", "message"):
        yield path, discord.text_of(sent | {"author": {"bot": True}})
    for path, sent in Types("discord", "types/*.py", DISCORD).text_fields("MessageSnapshot", ""):
        yield path, discord.text_of({"message_snapshots": [{"message": sent}]})


def slack_fields():
    """Its SDK has types for a message's blocks and attachments only."""
    types = Types("slack_sdk", "models/[ab]*/*.py", SLACK, ["Block", "BlockElement", "TextObject"])
    for part, kind in (("blocks", "Block"), ("attachments", "Attachment")):
        for path, sent in types.text_fields(kind, part):
            if path not in SLACK_SHORTHANDS:
                yield path, slack_text({part: [sent], "bot_id": "B1"})


@pytest.mark.parametrize("fields", [telegram_fields, discord_fields, slack_fields])
def test_every_text_field_is_read_or_listed_as_left_out(fields):
    found = list(fields())
    assert sorted({path for path, text in found if MARK not in text}) == []
    assert len(found) > 50
